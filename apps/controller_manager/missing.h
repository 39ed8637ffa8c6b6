#pragma once

#include <string>
#include <vector>

#include "apps/controller_manager/other_flags.h"
#include "apps/endpoints/controller_names.h"

// The controllers of kube-controller-manager that keelson does not have.
namespace keelson::controller_manager {

std::vector<endpoints::ControllerName> lacking_controllers();

// The full names of those that kube-controller-manager would run with these flags. `words` are
// those of --controllers.
std::vector<std::string> missing_controllers(const std::vector<std::string>& words,
                                             const OtherFlags& flags);

}  // namespace keelson::controller_manager
