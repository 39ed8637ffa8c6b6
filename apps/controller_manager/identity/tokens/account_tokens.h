#pragma once

#include <string>

#include "keelson/controller/controller.h"
#include "keelson/server/signing.h"

namespace keelson::controller_manager::identity {

// Fills in the token Secrets that users make for a ServiceAccount, and deletes those whose account
// is gone. An empty `root_ca` replaces nothing. It runs as the manager's own user, and needs no
// right beyond the stock role system:kube-controller-manager.
Controller account_token_controller(TokenSigner signer, std::string root_ca);

}  // namespace keelson::controller_manager::identity
