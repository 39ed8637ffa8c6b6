#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tests/simulation/scenario.h"

namespace keelson::simulation {

struct RunOptions {
  Scenario::Maker scenario;
  std::uint64_t seed = 0;
  // In place of the seed's faults: none but a crash right after the program's write of this
  // number, counted from 1.
  std::optional<std::size_t> crash_after;
  bool keeps_trace = false;
  // Whether the seed's faults may include a restore of the store.
  bool may_restore = true;

  // For planting bugs.
  std::function<void(Controller&)> tamper;
  std::function<std::shared_ptr<http::Transport>(std::shared_ptr<http::Transport>)> wrap;
};

struct Outcome {
  // The first thing that the checker found.
  Result<> verdict;
  // The program's, Events aside.
  std::size_t writes = 0;
  std::size_t crashes = 0;
  std::size_t restores = 0;
  // Every request, commit and crash, with its virtual time.
  std::string trace;
};

// Plays one random history on virtual time, with faults. It then stops the faults, waits for the
// program to come to rest, checks the cluster, and sees that a fresh start writes nothing. The same
// options give the same outcome. The calling thread must have no loop.
Outcome simulate(const RunOptions& options);

}  // namespace keelson::simulation
