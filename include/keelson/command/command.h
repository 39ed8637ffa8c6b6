#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/base/time.h"

namespace keelson {

// One flag, bound to the variable that holds its default and receives its value.
//
// Go's syntax and kubectl's both work: `--name value`, `--name=value`, `-name=value`, `-n value`.
// A boolean takes a value only after `=`. A list drops its default and grows with each use;
// `split_at_commas` also splits each value. Flags may follow arguments, until `--`.
struct Flag {
  using Target =
      std::variant<bool*, std::string*, std::int64_t*, Duration*, std::vector<std::string>*>;

  // As help shows it: "-n, --namespace string". The default is the variable's present value.
  std::string usage() const;
  std::string help_with_default() const;

  std::string name;
  Target target;
  std::string help;
  char short_name = 0;
  bool split_at_commas = false;
};

// A program or one of its subcommands. The variables that its flags point to must outlive it:
// keep them in a shared_ptr that `run` captures.
struct Command {
  std::string name;
  std::string summary;
  // Shown at the end of --help.
  std::string examples;
  // Such as "POLICY...". When empty, arguments are refused.
  std::string arguments;
  std::vector<Flag> flags;
  // Gives the exit code. An error is printed as "<program>: <message>" and exits with 1.
  std::function<Result<int>(std::vector<std::string> arguments)> run;
  // They accept this command's flags too.
  std::vector<Command> subcommands;
  // When set, --version prints it.
  std::string version;
};

// Parses `arguments` (without the program's name) and runs the command that they choose. Returns
// the exit code; a bad flag gives a message that names it, and 2. Any thread.
int run_command(const Command& program, std::span<const std::string> arguments);

}  // namespace keelson
