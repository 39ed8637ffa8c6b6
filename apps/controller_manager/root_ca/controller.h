#pragma once

#include <string>

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Keeps `root_ca`, and nothing else, in a Namespace's ConfigMap kube-root-ca.crt. An empty one
// replaces nothing.
Result<Plan> reconcile_root_ca(const Object& ns, View& view, const std::string& root_ca);

// It needs no right beyond the stock role system:controller:root-ca-cert-publisher.
Controller root_ca_controller(const std::string& root_ca);

}  // namespace keelson::controller_manager
