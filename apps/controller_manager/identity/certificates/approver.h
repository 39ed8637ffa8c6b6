#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::identity {

// Approves a kubelet's request for a client certificate, if the API server says that the requester
// may have it. It needs no right beyond the stock role system:controller:certificate-controller.
Controller csr_approver();

}  // namespace keelson::controller_manager::identity
