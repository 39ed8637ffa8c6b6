#pragma once

#include <string>
#include <vector>

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// What kube-controller-manager's flags of the same names say.
struct Settings {
  // Empty means all that keelson has.
  std::vector<std::string> controllers;
  bool use_service_account_credentials = false;
};

// The controllers that are turned on. It fails on the name of one that keelson lacks.
Result<std::vector<Controller>> make_controllers(const Settings& settings);

}  // namespace keelson::controller_manager
