#include "apps/replicate/inspect.h"

#include <algorithm>
#include <cstdio>

#include "keelson/api/names.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "apps/replicate/controller.h"
#include "apps/replicate/reconcile.h"
#include "apps/replicate/report.h"

namespace keelson::replicate {
namespace {

struct Inspection {
  // Empty for every kind that is replicated.
  std::string kind;
  // The object to explain. Without a namespace, it is in the context's.
  Key key;
  std::vector<Decisions> kinds;
  Decisions namespaces;

  std::vector<Object> all_namespaces() const {
    std::vector<Object> all;
    all.reserve(namespaces.objects.size());
    for (const auto& [name, ns] : namespaces.objects) all.push_back(ns);
    return all;
  }
};

struct Focus {
  Settings settings;
  Key key;
};

// A decision fetches whole objects, so those that the explanation does not show are not made.
Result<Plan> reconcile_for(const Key& key, View& view, const Focus& focus) {
  if (!is_in_explanation(key, focus.key, view, focus.settings)) return Plan();
  return reconcile(key, view.remembered(), view, focus.settings);
}

// A cache would go on trying for ten seconds, and log each attempt.
Task<Result<>> check_access(Client client, std::vector<Resource> kinds) {
  kinds.push_back(resources::namespaces());
  KEELSON_CO_TRY(const LabelSelector nothing, LabelSelector::parse("keelson.dev/unused"));
  for (const Resource& kind : kinds) {
    const Query query{.resource = kind, .labels = nothing, .metadata_only = true};
    KEELSON_CO_CHECK(co_await client.list(query));
  }
  co_return {};
}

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
    if (inspection->key.ns().empty())
      inspection->key = Key(manager->config().default_namespace, inspection->key.name());
  }
  KEELSON_CO_CHECK(co_await check_access(manager->client(), kinds));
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
    Controller decider = controller(each.settings);
    if (!inspection->kind.empty())
      decider.reconcile = KeyReconciler(&reconcile_for, Focus{each.settings, inspection->key});
    runtime.add(std::move(decider));
  }
  co_return {};
}

Result<Inspection> inspect(const Options& options, Inspection inspection) {
  KEELSON_TRY(const Settings settings, settings_of(options));
  ManagerOptions manager =
      options.manager.for_inspection([&](std::string_view name, const Resource& /*resource*/,
                                         const Key& key, const Result<Plan>& plan) {
        for (Decisions& each : inspection.kinds) {
          if (each.settings.resource.qualified_name() == name) each.hear(key, plan);
        }
      });
  KEELSON_CHECK(Manager::run(manager, [&](Manager* running) {
    return set_up_inspection(running, &options, settings, &inspection);
  }));
  return inspection;
}

}  // namespace

Command explain_command(std::shared_ptr<const Options> options) {
  const auto ns = std::make_shared<std::string>();
  const auto targets = std::make_shared<std::vector<std::string>>();
  const auto run = [options = std::move(options), ns,
                    targets](const std::vector<std::string>& arguments) -> Result<int> {
    // As in kubectl, the kind and the name may be two words.
    const std::string named = join(arguments, "/");
    const std::vector<std::string_view> parts = split(named, '/');
    if (parts.size() != 2 || parts[0].empty() || parts[1].empty())
      return fail("name one object as KIND/NAME, such as secret/registry");
    if (!ns->empty() && !is_dns_label(*ns))
      return fail("--namespace: {} is not a namespace's name", quote(*ns));
    for (const std::string& target : *targets) {
      if (!is_dns_label(target)) return fail("--to: {} is not a namespace's name", quote(target));
    }
    KEELSON_TRY(const Inspection seen,
                inspect(*options, {.kind = std::string(parts[0]), .key = Key(*ns, parts[1])}));
    std::fputs(explanation(seen.kinds.front(), seen.all_namespaces(), seen.key, *targets).c_str(),
               stdout);
    return 0;
  };
  return {.name = "explain",
          .summary = "Say where an object is copied to or from, and why or why not",
          .examples =
              "  # It takes the flags of `keelson replicate`. Give those that yours runs with.\n"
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
          .examples =
              "  # It takes the flags of `keelson replicate`. Give those that yours runs with.\n"
              "  keelson replicate status --exclude-namespaces=^kube-",
          .run = [options = std::move(options)](
                     const std::vector<std::string>& /*arguments*/) -> Result<int> {
            KEELSON_TRY(const Inspection seen, inspect(*options, {}));
            std::fputs(status(seen.kinds, seen.all_namespaces()).c_str(), stdout);
            return 0;
          }};
}

}  // namespace keelson::replicate
