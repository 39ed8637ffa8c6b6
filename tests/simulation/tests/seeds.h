#pragma once

#include <gtest/gtest.h>

#include "keelson/base/log.h"

#include "tests/simulation/simulation.h"

// Instantiate `Simulation` with a Program to play its scenario over many seeds.
namespace keelson::simulation {

struct Program {
  std::string name;
  Scenario::Maker scenario;
};

inline void PrintTo(const Program& program, std::ostream* out) { *out << program.name; }

class Simulation : public ::testing::TestWithParam<Program> {
 protected:
  Simulation() { log::configure(log::Level::error, log::Format::plain); }
};

}  // namespace keelson::simulation
