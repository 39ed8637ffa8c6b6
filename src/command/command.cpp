#include "keelson/command/command.h"

#include <cstdio>

#include "src/command/help.h"
#include "src/command/parser.h"

namespace keelson {
namespace {

int exit_with(int code, std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
  return code;
}

}  // namespace

int run_command(const Command& program, std::span<const std::string> arguments) {
  CommandLineParser parser(program, arguments);
  const Result<> parsed = parser.parse();
  const Invocation& invocation = parser.invocation();
  if (!parsed) {
    return exit_with(2, stderr,
                     fmt::format("{0}: {1}\nRun '{0} --help' for usage.\n", invocation.name(),
                                 parsed.error().message()));
  }
  if (invocation.wants_help) return exit_with(0, stdout, help_page(invocation));
  if (invocation.wants_version) return exit_with(0, stdout, program.version + '\n');
  if (!invocation.command().run) return exit_with(2, stderr, help_page(invocation));
  Result<int> code = invocation.command().run(invocation.arguments);
  if (code && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
    code = fail("cannot write to standard output");
  }
  if (code) return *code;
  return exit_with(1, stderr, fmt::format("{}: {}\n", invocation.name(), code.error().message()));
}

}  // namespace keelson
