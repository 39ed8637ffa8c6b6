#include "apps/replicate/command.h"

#include <memory>

#include "keelson/base/metrics.h"
#include "keelson/manager/manager.h"

#include "apps/replicate/controller.h"
#include "apps/replicate/inspect.h"
#include "apps/replicate/intent.h"

namespace keelson::replicate {
namespace {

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
  return {.name = "replicate",
          .summary = "Copy Secrets, ConfigMaps and other objects between namespaces",
          .examples =
              "  keelson replicate --dry-run --once\n"
              "  keelson replicate status\n"
              "  keelson replicate --source-namespaces=platform --exclude-namespaces=^kube-\n"
              "  keelson replicate --replicate-resources=networkpolicies,limitranges",
          .flags = flags_of(*options),
          .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); },
          .subcommands = {explain_command(options), status_command(options)}};
}

}  // namespace keelson::replicate
