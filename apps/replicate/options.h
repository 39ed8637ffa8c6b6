#pragma once

#include <string>
#include <vector>

#include "keelson/manager/manager.h"

#include "apps/replicate/settings.h"

namespace keelson::replicate {

// The command line.
struct Options {
  ManagerOptions manager{.name = "keelson-replicate", .resync_period = 30min};
  Settings settings;
  bool secrets = true;
  bool config_maps = true;
  bool roles = true;
  bool role_bindings = true;
  bool service_accounts = true;
  bool sync_by_content = false;
  std::vector<std::string> resources;
  std::vector<std::string> excluded_namespaces;
  std::vector<std::string> source_namespaces;
};

// Bound to the fields.
std::vector<Flag> flags_of(Options& options);
// Without a resource. It fails, naming the flag, on a bad value.
Result<Settings> settings_of(const Options& options);
// The kinds that are replicated.
Task<Result<std::vector<Resource>>> kinds_of(const Options* options, Client client);

}  // namespace keelson::replicate
