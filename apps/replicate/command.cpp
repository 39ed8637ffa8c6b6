#include "apps/replicate/command.h"

#include <algorithm>
#include <memory>

#include "keelson/base/metrics.h"
#include "keelson/base/text.h"
#include "keelson/manager/manager.h"

#include "apps/replicate/controller.h"
#include "apps/replicate/intent.h"

namespace keelson::replicate {
namespace {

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

// Keeps gauges of one kind's sources, replicas and objects with a bad annotation.
Cache::Listener gauge_updater(const Resource& resource) {
  const auto gauge = [&](std::string_view name, std::string_view help) {
    return metrics::Gauge(name, help, {{"resource", resource.qualified_name()}});
  };
  const auto count =
      [sources = gauge("keelson_replicate_sources", "Objects that push or allow pulls"),
       replicas = gauge("keelson_replicate_replicas", "Objects marked as replicas"),
       invalid = gauge("keelson_replicate_invalid", "Objects with a bad annotation")](
          const Object& cached, double step) {
        const Traits& traits = traits_of(cached);
        if (traits.record || traits.peer_version) replicas.add(step);
        if (intent_of(cached).is_source()) sources.add(step);
        if (!intent_of(cached).problem.empty()) invalid.add(step);
      };
  return [count](std::span<const Change> changes) {
    for (const Change& change : changes) {
      if (change.before) count(*change.before, -1);
      if (change.after) count(*change.after, 1);
    }
  };
}

Task<Result<>> set_up(Manager* manager, const Options* options, Settings settings) {
  KEELSON_CO_TRY(const auto kinds, co_await kinds_of(options, manager->client()));
  Runtime& runtime = manager->runtime();
  runtime.watch(namespace_cache());
  for (const Resource& kind : kinds) {
    settings.resource = kind;
    runtime.watch(object_cache(kind));
    runtime.listen(kind, gauge_updater(kind));
    runtime.add(controller(settings));
  }
  co_return {};
}

Result<int> run(const Options& options) {
  KEELSON_TRY(const Settings settings, settings_of(options));
  return Manager::run(options.manager,
                      [&](Manager* manager) { return set_up(manager, &options, settings); });
}

}  // namespace

Command command() {
  const auto options = std::make_shared<Options>();
  return {
      .name = "replicate",
      .summary = "Copy Secrets, ConfigMaps and other objects between namespaces",
      .examples =
          "  keelson replicate --dry-run --once\n"
          "  keelson replicate --source-namespaces=platform --exclude-namespaces=^kube-\n"
          "  keelson replicate --replicate-resources=networkpolicies,limitranges",
      .flags = flags_of(*options),
      .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); }};
}

}  // namespace keelson::replicate
