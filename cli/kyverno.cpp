#include "cli/kyverno.h"

#include <algorithm>
#include <vector>

#include "cli/build.h"

namespace keelson::cli {
namespace {

Command unsupported_command(std::string name) {
  return {.name = std::move(name),
          .summary = "Not supported",
          .arguments = "[ARGUMENT]...",
          .run = [](const std::vector<std::string>& /*arguments*/) -> Result<int> {
            return fail("this program is keelson, which does not have that command of Kyverno's");
          }};
}

}  // namespace

Command version_command() {
  return {.name = "version",
          .summary = "Print the version",
          .examples = "keelson version",
          .run = [](const std::vector<std::string>& /*none*/) -> Result<int> {
            fmt::print("Version: {} (keelson)\nTime: ---\nGit commit ID: {}\n", release(),
                       commit());
            return 0;
          }};
}

Command as_kyverno(const Command& policy, std::string name) {
  Command kyverno{.name = std::move(name),
                  .summary = "keelson, in place of the Kyverno CLI",
                  .examples = "kyverno apply policy.yaml --resource pod.yaml\nkyverno test .",
                  .version = std::string(version())};
  for (const std::string_view wanted : {"apply", "test", "jp"}) {
    kyverno.subcommands.push_back(*std::ranges::find(policy.subcommands, wanted, &Command::name));
  }
  // The flags of `jp` itself are those that every command takes, and so may come before its name.
  // They are taken from `apply`, which is the only one to read any of them.
  const std::vector<Flag> shared = kyverno.subcommands.back().flags;
  const auto is_shared = [&](const Flag& flag) {
    return std::ranges::count(shared, flag.name, &Flag::name) > 0;
  };
  std::ranges::copy_if(kyverno.subcommands.front().flags, std::back_inserter(kyverno.flags),
                       is_shared);
  for (Command& command : kyverno.subcommands) {
    std::erase_if(command.flags, is_shared);
    const auto compat = std::ranges::find(command.flags, "kyverno-compat", &Flag::name);
    if (compat != command.flags.end()) *std::get<bool*>(compat->target) = true;
  }
  kyverno.subcommands.push_back(version_command());
  for (const char* missing : {"completion", "create", "docs", "fix", "migrate", "oci"}) {
    kyverno.subcommands.push_back(unsupported_command(missing));
  }
  return kyverno;
}

}  // namespace keelson::cli
