#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/command/command.h"

#include "cli/build.h"
#include "cli/completion.h"
#include "cli/kyverno.h"
#include "cli/man_page.h"

namespace keelson::cli {
namespace {

Command program();

Result<int> print_completion(const std::vector<std::string>& shells) {
  if (shells.size() != 1) return fail("name one shell: bash, zsh or fish");
  KEELSON_TRY(const std::string script, completion_script(program(), shells[0]));
  std::fputs(script.c_str(), stdout);
  return 0;
}

Result<int> print_man_page(const std::vector<std::string>& /*none*/) {
  std::fputs(man_page(program()).c_str(), stdout);
  return 0;
}

Command program() {
  std::vector<Command> commands = programs();
  const auto policy = std::ranges::find(commands, "policy", &Command::name);
  if (policy != commands.end()) policy->subcommands.push_back(version_command());
  commands.push_back(version_command());
  commands.push_back({.name = "completion",
                      .summary = "Print a shell's completion script",
                      .examples = "source <(keelson completion bash)",
                      .arguments = "bash|zsh|fish",
                      .run = print_completion});
  commands.push_back({.name = "man",
                      .summary = "Print the man page",
                      .examples = "keelson man | man -l -",
                      .run = print_man_page});
  return {.name = "keelson",
          .summary = "Kubernetes control-plane programs in one small binary",
          .examples =
              "keelson replicate --dry-run --once\n"
              "keelson policy test .\n"
              "keelson proxy --help",
          .subcommands = std::move(commands),
          .version = std::string(version())};
}

}  // namespace
}  // namespace keelson::cli

int main(int argc, char** argv) {
  if (argc < 1) return 2;
  const std::string_view path = argv[0];
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string name(path.substr(path.rfind('/') + 1));
  const keelson::Command program = keelson::cli::program();
  const auto policy = std::ranges::find(program.subcommands, "policy", &keelson::Command::name);
  if ((name == "kyverno" || name == "kubectl-kyverno") && policy != program.subcommands.end()) {
    return keelson::run_command(keelson::cli::as_kyverno(*policy, name), arguments);
  }
  // The name of kubernetes-replicator's binary, which its manifests may run.
  if (name == "replicator") arguments.insert(arguments.begin(), "replicate");
  if (name == "kube-controller-manager") arguments.insert(arguments.begin(), "controller-manager");
  return keelson::run_command(program, arguments);
}
