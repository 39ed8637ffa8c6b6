#pragma once

#include <string>
#include <vector>

#include "apps/endpoints/controller_names.h"

// The controllers that kube-controller-manager knows and keelson does not have. The original runs
// none of them by default.
namespace keelson::controller_manager {

std::vector<endpoints::ControllerName> unsupported_controllers();

// Fails if the words of --controllers name one that the original could run.
Result<> refuse_unsupported(const std::vector<std::string>& words);

}  // namespace keelson::controller_manager
