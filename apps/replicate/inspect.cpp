#include "apps/replicate/inspect.h"

#include <algorithm>
#include <cstdio>

#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "apps/replicate/controller.h"
#include "apps/replicate/report.h"

namespace keelson::replicate {
namespace {

struct Inspection {
  // Empty for every kind that is replicated.
  std::string kind;
  std::string default_namespace;
  std::vector<Decisions> kinds;
  Decisions namespaces;

  std::vector<Object> all_namespaces() const {
    std::vector<Object> all;
    all.reserve(namespaces.objects.size());
    for (const auto& [key, ns] : namespaces.objects) all.push_back(ns);
    return all;
  }
};

// Only the running program has tried the writes, so its Events are the record of a refusal.
Task<> read_refusals(Client client, Inspection* inspection) {
  const Query query{.resource = resources::events(),
                    .fields = FieldSelector({{.field = "reason", .value = "CopyRefused"}})};
  Result<std::vector<Object>> events = co_await client.list(query);
  if (!events) {
    log::warning("refused copies will show as pending", {{"error", events.error().message()}});
    co_return;
  }
  std::ranges::sort(*events, {}, [](const Object& event) {
    return std::string(event["lastTimestamp"].as_string());
  });
  for (const Object& event : *events) {
    const Value copy = event["related"];
    for (Decisions& each : inspection->kinds) {
      if (each.settings.resource.kind != copy["kind"].as_string()) continue;
      each.refusals[Key(copy["namespace"].as_string(), copy["name"].as_string())] =
          event["message"].as_string();
    }
  }
}

Task<Result<>> set_up_inspection(Manager* manager, const Options* options, Settings settings,
                                 Inspection* inspection) {
  KEELSON_CO_TRY(std::vector<Resource> kinds, co_await kinds_of(options, manager->client()));
  if (!inspection->kind.empty()) {
    KEELSON_CO_TRY(const Resource asked,
                   co_await manager->client().find_resource(inspection->kind));
    const std::string name = asked.qualified_name();
    std::erase_if(kinds, [&](const Resource& kind) { return kind.qualified_name() != name; });
    if (kinds.empty())
      co_return fail("{} are not replicated with these flags: see --replicate-resources", name);
  }
  inspection->default_namespace = manager->config().default_namespace;
  for (const Resource& kind : kinds) {
    settings.resource = kind;
    inspection->kinds.push_back({.settings = settings});
  }
  co_await read_refusals(manager->client(), inspection);

  Runtime& runtime = manager->runtime();
  const auto follow = [&](const CacheOptions& cache, Decisions* decisions) {
    runtime.watch(cache);
    runtime.listen(cache.query.resource,
                   [decisions](std::span<const Change> changes) { decisions->see(changes); });
  };
  follow(namespace_cache(), &inspection->namespaces);
  for (Decisions& each : inspection->kinds) {
    follow(object_cache(each.settings.resource), &each);
    runtime.add(controller(each.settings));
  }
  co_return {};
}

Result<Inspection> inspect(const Options& options, std::string kind) {
  KEELSON_TRY(const Settings settings, settings_of(options));
  Inspection inspection{.kind = std::move(kind)};
  ManagerOptions manager =
      options.manager.for_inspection([&](std::string_view name, const Resource& /*resource*/,
                                         const Key& key, const Result<Plan>& plan) {
        for (Decisions& each : inspection.kinds) {
          if (each.settings.resource.qualified_name() == name) each.hear(key, plan);
        }
      });
  KEELSON_TRY(const int code, Manager::run(manager, [&](Manager* running) {
                return set_up_inspection(running, &options, settings, &inspection);
              }));
  // A part of the picture would pass for the whole.
  if (code != 0) return fail("not everything could be read: see above");
  return inspection;
}

}  // namespace

Command explain_command(std::shared_ptr<const Options> options) {
  const auto ns = std::make_shared<std::string>();
  const auto targets = std::make_shared<std::vector<std::string>>();
  const auto run = [options = std::move(options), ns,
                    targets](const std::vector<std::string>& arguments) -> Result<int> {
    const std::string named = arguments.size() == 1 ? arguments[0] : "";
    const std::vector<std::string_view> parts = split(named, '/');
    if (parts.size() != 2 || parts[0].empty() || parts[1].empty())
      return fail("name one object as KIND/NAME, such as secret/registry");
    KEELSON_TRY(const Inspection seen, inspect(*options, std::string(parts[0])));
    const Key key(ns->empty() ? seen.default_namespace : *ns, parts[1]);
    std::fputs(explanation(seen.kinds.front(), seen.all_namespaces(), key, *targets).c_str(),
               stdout);
    return 0;
  };
  return {.name = "explain",
          .summary = "Say where an object is copied to or from, and why or why not",
          .examples =
              "  keelson replicate explain -n platform secret/registry\n"
              "  keelson replicate explain -n platform secret/registry --to team-a\n"
              "  keelson replicate explain -n team-a secret/registry",
          .arguments = "KIND/NAME",
          .flags = {{.name = "namespace",
                     .target = ns.get(),
                     .help = "The object's namespace; else the context's",
                     .short_name = 'n'},
                    {.name = "to",
                     .target = targets.get(),
                     .help = "Say why each of these namespaces gets a copy, or does not",
                     .split_at_commas = true}},
          .run = run};
}

Command status_command(std::shared_ptr<const Options> options) {
  return {.name = "status",
          .summary = "List the sources, their copies and all problems",
          .examples = "  keelson replicate status --exclude-namespaces=^kube-",
          .run = [options = std::move(options)](
                     const std::vector<std::string>& /*arguments*/) -> Result<int> {
            KEELSON_TRY(const Inspection seen, inspect(*options, ""));
            std::fputs(status(seen.kinds, seen.all_namespaces()).c_str(), stdout);
            return 0;
          }};
}

}  // namespace keelson::replicate
