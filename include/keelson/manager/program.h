#pragma once

#include <string>
#include <vector>

#include "keelson/manager/manager.h"

namespace keelson {

// A whole operator. One owner.
struct Program {
  // See ManagerOptions::name.
  std::string name;
  // For --help.
  std::string summary;
  // What the controllers read. Their own resources need to be here only for fields or indexes. Two
  // entries for one resource are merged, and the program does not start if they conflict.
  std::vector<CacheOptions> caches;
  std::vector<Controller> controllers;
  // Beside those of ManagerOptions.
  std::vector<Flag> flags;
  // For whatever needs the flags' values or the cluster. It runs after the above are added.
  Manager::SetUp set_up;
};

// The body of main(): reads the flags, runs a Manager and gives the exit code.
int run_program(const Program& program, int argc, char** argv);

}  // namespace keelson
