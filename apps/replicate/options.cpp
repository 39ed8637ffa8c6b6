#include "apps/replicate/options.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::replicate {

std::vector<Flag> flags_of(Options& options) {
  std::vector<Flag> flags = {
      {"replicate-secrets", &options.secrets, "Replicate Secrets"},
      {"replicate-configmaps", &options.config_maps, "Replicate ConfigMaps"},
      {"replicate-roles", &options.roles, "Replicate Roles"},
      {"replicate-role-bindings", &options.role_bindings, "Replicate RoleBindings"},
      {"replicate-service-accounts", &options.service_accounts, "Replicate ServiceAccounts"},
      {.name = "replicate-resources",
       .target = &options.resources,
       .help = "Other namespaced kinds to replicate, named as for kubectl",
       .split_at_commas = true},
      {"exclude-namespaces", &options.excluded_namespaces,
       "Push to no namespace whose name contains a match for one of these regular expressions"},
      {"source-namespaces", &options.source_namespaces,
       "Copy only from these namespaces (names or regular expressions)"},
      {"pull-only", &options.settings.pull_only, "Push nothing"},
      {"allow-all", &options.settings.allow_all,
       "Let any object pull from any other: whoever can create a Secret can then read them all"},
      {"overwrite-existing", &options.settings.overwrite_existing,
       "Let a pushed value replace a different one in an object that keelson did not make"},
      {"sync-by-content", &options.sync_by_content, "No effect: content is always compared"},
  };
  std::ranges::move(options.manager.flags(), std::back_inserter(flags));
  return flags;
}

Result<Settings> settings_of(const Options& options) {
  Settings settings = options.settings;
  settings.excluded_namespaces =
      Patterns(join(options.excluded_namespaces, ","), Patterns::Match::anywhere);
  if (const std::string& problem = settings.excluded_namespaces.problem(); !problem.empty()) {
    return fail("--exclude-namespaces: {}", problem);
  }
  settings.source_namespaces = Patterns(join(options.source_namespaces, ","));
  if (const std::string& problem = settings.source_namespaces.problem(); !problem.empty()) {
    return fail("--source-namespaces: {}", problem);
  }
  // An unset variable in a manifest must not read as "trust everyone".
  if (!options.source_namespaces.empty() && settings.source_namespaces.empty()) {
    return fail("--source-namespaces names no namespace: leave it out to allow all");
  }
  return settings;
}

Task<Result<std::vector<Resource>>> kinds_of(const Options* options, Client client) {
  std::vector<Resource> kinds;
  if (options->secrets) kinds.push_back(resources::secrets());
  if (options->config_maps) kinds.push_back(resources::config_maps());
  if (options->roles) kinds.push_back(resources::roles());
  if (options->role_bindings) kinds.push_back(resources::role_bindings());
  if (options->service_accounts) kinds.push_back(resources::service_accounts());
  for (const std::string& name : options->resources) {
    if (trim(name).empty()) continue;
    auto found = co_await client.find_resource(std::string(trim(name)));
    if (!found) co_return found.error().within("--replicate-resources");
    if (!found->namespaced) {
      co_return fail("--replicate-resources: {} is not namespaced", found->qualified_name());
    }
    if (std::ranges::count(kinds, found->qualified_name(), &Resource::qualified_name) == 0) {
      kinds.push_back(*std::move(found));
    }
  }
  co_return kinds;
}

}  // namespace keelson::replicate
