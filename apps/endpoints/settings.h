#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/command/command.h"
#include "keelson/controller/controller.h"

#include "apps/endpoints/edit_verb.h"

namespace keelson::endpoints {

// What kube-controller-manager's flags for these controllers say, with its defaults.
struct Settings {
  struct Pace {
    std::int64_t concurrency = 5;
    Duration batch_period{};
  };

  // Empty means all.
  std::vector<std::string> controllers;
  Pace endpoints;
  Pace slices;
  Pace mirroring;
  std::int64_t endpoints_per_slice = 100;
  std::int64_t mirrored_per_subset = 1000;
  // No flag sets this.
  EditVerb edit_verb = EditVerb::patch;

  // Bound to these fields.
  std::vector<Flag> flags();
  // All of them but --controllers.
  std::vector<Flag> tuning_flags();
  // The controllers that are turned on. It fails, naming the flag, on a value that is out of range.
  Result<std::vector<Controller>> make_controllers(
      Timestamp started = std::chrono::system_clock::now()) const;
};

}  // namespace keelson::endpoints
