#include <string>
#include <string_view>
#include <vector>

#include "keelson/command/command.h"

#include "cli/build.h"

int main(int argc, char** argv) {
  if (argc < 1) return 2;
  const std::string_view path = argv[0];
  std::vector<std::string> arguments(argv + 1, argv + argc);
  // The name of kubernetes-replicator's binary, which its manifests may run.
  if (path.substr(path.rfind('/') + 1) == "replicator") {
    arguments.insert(arguments.begin(), "replicate");
  }
  return keelson::run_command({.name = "keelson",
                               .summary = "Kubernetes control-plane programs in one small binary",
                               .subcommands = keelson::cli::programs(),
                               .version = std::string(keelson::cli::version())},
                              arguments);
}
