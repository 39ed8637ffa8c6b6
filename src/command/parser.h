#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/command/command.h"

namespace keelson {

// What a command line asks for.
struct Invocation {
  // From the program down to the chosen command.
  std::vector<const Command*> path;
  std::vector<std::string> arguments;
  bool wants_help = false;
  bool wants_version = false;

  const Command& command() const { return *path.back(); }
  // Such as "keelson policy apply".
  std::string name() const;
  // The chosen command's first, then its ancestors'.
  std::vector<const Flag*> flags() const;
  // The flags that --help lists. It leaves out those of an ancestor that is a runnable command
  // itself, since they configure that command.
  std::vector<const Flag*> listed_flags() const;
};

// Reads one command line, setting the variables of its flags. One owner.
class CommandLineParser {
 public:
  CommandLineParser(const Command& program, std::span<const std::string> words)
      : invocation_{.path = {&program}}, words_(words) {}

  Result<> parse();
  // After a failure, as far as it got.
  const Invocation& invocation() const { return invocation_; }

 private:
  std::string_view next_word();
  Result<> read_argument(std::string_view word);
  Result<> read_flag(std::string_view word);
  bool read_built_in_flag(std::string_view name);
  Result<> read_short_flags(std::string_view word);
  // `attached` is what follows the flag's name in its word, with any '='.
  Result<> read_value(const Flag& flag, std::string_view attached);
  Error unknown_flag(std::string_view word) const;

  Invocation invocation_;
  std::span<const std::string> words_;
  // The flags that have been given, by their variables, since a subcommand may repeat a flag of its
  // parent.
  std::set<Flag::Target> seen_;
};

}  // namespace keelson
