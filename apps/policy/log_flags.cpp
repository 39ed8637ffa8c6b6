#include "apps/policy/log_flags.h"

#include <algorithm>
#include <memory>

namespace keelson::policy {

Command with_log_flags(Command command) {
  struct Unused {
    bool flag = false;
    std::int64_t number = 0;
    std::string text;
  };
  const auto unused = std::make_shared<Unused>();
  command.flags.push_back({"v", &unused->number, "No effect: see --explain", 'v'});
  for (const char* name : {"add_dir_header", "alsologtostderr", "legacy_stderr_threshold_behavior",
                           "logtostderr", "one_output", "skip_headers", "skip_log_headers"}) {
    command.flags.push_back({name, &unused->flag, "No effect"});
  }
  for (const char* name : {"alsologtostderrthreshold", "log_backtrace_at", "log_dir", "log_file",
                           "log_file_max_size", "stderrthreshold", "vmodule"}) {
    command.flags.push_back({name, &unused->text, "No effect"});
  }
  if (std::ranges::count(command.flags, "kubeconfig", &Flag::name) == 0) {
    command.flags.push_back({"kubeconfig", &unused->text, "No effect"});
  }
  // The flags point into `unused`, so something that the command owns must keep it.
  Command& owner = command.run ? command : command.subcommands.front();
  owner.run = [unused, run = std::move(owner.run)](std::vector<std::string> arguments) {
    return run(std::move(arguments));
  };
  return command;
}

}  // namespace keelson::policy
