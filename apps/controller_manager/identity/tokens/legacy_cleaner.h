#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::identity {

// Kubernetes before 1.24 made a token Secret for each account. One that nobody has used for
// `period` is marked as invalid, and is deleted after another. It needs no right beyond the stock
// role system:controller:legacy-service-account-token-cleaner.
Controller legacy_token_cleaner(Duration period);

}  // namespace keelson::controller_manager::identity
