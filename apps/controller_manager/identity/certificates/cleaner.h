#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::identity {

// Deletes CertificateSigningRequests that are done with, or that nobody has answered. It needs no
// right beyond the stock role system:controller:certificate-controller.
Controller csr_cleaner();

}  // namespace keelson::controller_manager::identity
