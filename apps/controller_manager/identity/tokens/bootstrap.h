#pragma once

#include "keelson/controller/controller.h"

// The controllers of the tokens with which a new Node joins. Each needs no right beyond its stock
// roles, system:controller:bootstrap-signer or system:controller:token-cleaner.
namespace keelson::controller_manager::identity {

// Keeps a signature of the kubeconfig in kube-public/cluster-info for each token that may sign.
Controller bootstrap_signer();
// Deletes the tokens that have expired.
Controller bootstrap_token_cleaner();

}  // namespace keelson::controller_manager::identity
