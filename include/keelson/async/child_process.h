#pragma once

#include <string>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/base/result.h"

namespace keelson {

// A plain value.
struct ChildCommand {
  // The program, by path or on PATH, and then its arguments.
  std::vector<std::string> arguments;
  // Each as "NAME=value", on top of this process's own.
  std::vector<std::string> environment;
  // It shares this process's standard input and terminal.
  bool interactive = false;
  // Otherwise this is the whole of its standard input. It may be at most 4 KiB.
  std::string input;
  // For a program that explains a failure on its standard output.
  bool ignores_exit_code = false;
};

// Runs a program without blocking the loop, and gives its standard output if it succeeds. Its
// standard error is this process's. Dropping the task kills it. A program that is not there gives
// the reason "NotFound".
Task<Result<std::string>> output_of(ChildCommand command);

}  // namespace keelson
