#pragma once

#include <vector>

#include "keelson/controller/controller.h"

// Dynamic resource allocation. The scheduler allocates devices, and these do what comes before and
// after that.
namespace keelson::controller_manager::volumes {

// Creates the Pod's ResourceClaims from their templates, and reserves those that are allocated.
Result<Plan> reconcile_pod_resource_claims(const Object& pod, View& view);
// Takes the claim from Pods that are done, frees its devices, and deletes it if it was for one.
Result<Plan> reconcile_resource_claim(const Object& claim, View& view);

// One for Pods, and one for claims.
std::vector<Controller> resource_claim_controllers();

}  // namespace keelson::controller_manager::volumes
