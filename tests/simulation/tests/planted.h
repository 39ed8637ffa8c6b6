#pragma once

#include <gtest/gtest.h>

#include "tests/simulation/simulation.h"

// The means to wrap a sound program in one bug, which the checker must find and name.
namespace keelson::simulation {

using Link = std::shared_ptr<http::Transport>;
using Rewrite = std::function<std::string(std::string)>;

class Tap final : public http::Transport {
 public:
  struct Bugs {
    void (*in_request)(http::Request&) = nullptr;
    Rewrite in_reply = nullptr;
  };

  Tap(Link inner, Bugs bugs) : inner_(std::move(inner)), bugs_(std::move(bugs)) {}

  Task<Result<http::Response>> send(http::Request request) override;

 private:
  Link inner_;
  Bugs bugs_;
};

RunOptions tapped(Scenario::Maker scenario, const Tap::Bugs& bugs);

// It changes the plans of the controllers that reconcile a key.
using Alter = Plan (*)(const Plan&, const Key&, View&);
RunOptions altered(Scenario::Maker scenario, Alter alter);

struct Planted {
  std::string name;
  RunOptions options;
  std::string_view reason;
  bool needs_restore = false;
};

inline void PrintTo(const Planted& planted, std::ostream* out) { *out << planted.name; }

class PlantedBug : public ::testing::TestWithParam<Planted> {};

}  // namespace keelson::simulation
