#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"
#include "keelson/command/command.h"
#include "keelson/controller/controller.h"

namespace keelson::endpoints {

// The controllers to run, and what they read.
struct Wiring {
  std::vector<CacheOptions> caches;
  std::vector<Controller> controllers;
};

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

  // Bound to these fields.
  std::vector<Flag> flags();
  // Fails, naming the flag, on a value that is out of range.
  Result<Wiring> wiring(Timestamp started = std::chrono::system_clock::now()) const;
};

}  // namespace keelson::endpoints
