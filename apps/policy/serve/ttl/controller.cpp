#include "apps/policy/serve/ttl/controller.h"

#include <algorithm>
#include <set>

#include "keelson/base/log.h"
#include "keelson/base/metrics.h"

#include "apps/policy/serve/deleting/takeover.h"
#include "apps/policy/serve/state/policy_cache.h"
#include "apps/policy/serve/status/access_reviews.h"
#include "apps/policy/serve/ttl/expiry.h"

namespace keelson::policy::serve {
namespace {

// Timers do not follow the wall clock, so a long wait is checked now and then.
constexpr Duration kLongestTtlWait = 10min;
// How soon a right that was granted is noticed, and how soon one that was taken away.
constexpr Duration kAskForTtlRightsAfter = 1min;
constexpr Duration kConfirmTtlRightsAfter = 10min;

struct TtlConfig {
  Settings settings;
  bool is_dry_run = false;
};

Object ttl_fields(const Object& object) {
  const Object kept =
      identity_of(object)
          .with({"metadata", "creationTimestamp"}, object.metadata()["creationTimestamp"])
          .with({"metadata", "labels", kTtlLabel}, object.labels()[kTtlLabel]);
  const std::optional<std::string_view> how = object.annotation(kPropagationAnnotation);
  return how ? kept.with_annotation(kPropagationAnnotation, *how) : kept;
}

void count_expiry(const Resource& resource, bool has_failed) {
  metrics::Counter(has_failed ? "kyverno_ttl_controller_errors_total"
                              : "kyverno_ttl_controller_deletedobjects_total",
                   has_failed ? "Deletes for the TTL label that failed."
                              : "Objects that were deleted for their TTL label.",
                   {{"resource_group", resource.group},
                    {"resource_version", resource.version},
                    {"resource_resource", resource.plural}})
      .add();
}

// An exception that outlived its TTL would go on exempting, and those often live beside keelson.
bool is_spared_from_ttl(const Object& object, const Resource& resource, const Settings& settings) {
  const std::string_view ns = resource == resources::namespaces() ? object.name() : object.ns();
  return !settings.kyverno_compat && !ns.empty() && settings.is_exempt(ns) &&
         resource.kind != "PolicyException";
}

Task<Result<Plan>> expire(Key key, View view, Client /*client*/, TtlConfig config) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it is read after a suspension.
  const Resource resource = view.resource();
  const std::optional<Object> object = view.get(resource, key);
  if (!object || object->is_deleting() || !object->labels()[kTtlLabel].is_string()) {
    co_return Plan();
  }
  const Result<Expiry> expiry = Expiry::of(*object);
  if (!expiry) co_return Plan().warn(*object, "InvalidTTL", expiry.error().message());
  if (view.time() < expiry->time) {
    co_return Plan().requeue_after(std::min(expiry->time - view.time(), kLongestTtlWait));
  }
  if (is_spared_from_ttl(*object, resource, config.settings)) {
    co_return Plan().warn(*object, "TTLIgnored", "it has expired, but its namespace is exempt");
  }
  // The delete names this version, so it fails if the label has been changed meanwhile.
  const Result<> removed =
      co_await view.execute(Plan().remove(*object, {.propagation = expiry->propagation}));
  if (!removed && removed.error().code() == 409) co_return Plan().requeue_after(1s);
  if (!config.is_dry_run) count_expiry(resource, !removed);
  if (!removed) co_return removed.error();
  co_return Plan();
}

// The preferred version of each. Events expire by themselves, and the API server has no cache from
// which it could answer a selector for them.
std::vector<Resource> deletable_resources(const ApiResources& api) {
  std::set<std::string> seen = {"events", "events.events.k8s.io"};
  std::vector<Resource> found;
  for (const ApiResource& entry : api.entries) {
    if (entry.supports("list") && entry.supports("watch") && entry.supports("delete") &&
        seen.insert(entry.resource.qualified_name()).second) {
      found.push_back(entry.resource);
    }
  }
  return found;
}

// Most accounts may delete few resources, so that is asked first.
Task<Result<std::vector<Resource>>> permitted_resources(AccessReviews* reviews,
                                                        std::vector<Resource> resources) {
  for (const char* verb : {"delete", "list", "watch"}) {
    const auto need_of = [&](const Resource& resource) {
      return Need{.right = {.group = resource.group, .resource = resource.plural, .verb = verb}};
    };
    // A role that grants the verb on everything saves a question about each resource.
    const std::vector<Need> everything = {need_of({.group = "*", .plural = "*"})};
    KEELSON_CO_CHECK(co_await reviews->ask(everything));
    if (reviews->lacking(everything).empty()) continue;
    std::vector<Need> needs;
    std::ranges::transform(resources, std::back_inserter(needs), need_of);
    KEELSON_CO_CHECK(co_await reviews->ask(std::move(needs)));
    std::erase_if(resources, [&](const Resource& resource) {
      return !reviews->lacking(std::vector{need_of(resource)}).empty();
    });
  }
  co_return resources;
}

Controller ttl_controller(const std::vector<Resource>& resources, const TtlConfig& config) {
  Controller controller{.name = "ttl",
                        .reconcile = AsyncReconciler(&expire, config),
                        .concurrency = 4,
                        .failure_reason = "TTLDeleteFailed",
                        .more_resources = resources};
  const LabelSelector labelled = LabelSelector::parse(kTtlLabel).value();
  for (const Resource& resource : resources) {
    controller.caches.push_back(
        {.query = {.resource = resource, .labels = labelled, .metadata_only = true},
         .projection = &ttl_fields,
         .gates_readiness = false});
  }
  metrics::Gauge("keelson_policy_ttl_resources", "Resources that are watched for the TTL label.")
      .set(static_cast<double>(resources.size()));
  return controller;
}

}  // namespace

// These watches have a runtime of their own. The API server sends them only labelled objects, so
// they are idle. Merged with another controller's, each would grow to its whole resource, make that
// controller's cache list again, and conflict with caches that have a projection.
Task<> keep_expiring(Manager* manager, Settings settings) {
  const ManagerOptions& options = manager->options();
  if (!options.dry_run) co_await manager->leading();
  Runtime runtime(manager->client(), {.name = options.name,
                                      .dry_run = options.dry_run,
                                      .resync_period = 0s,
                                      .may_write = [manager] { return manager->may_write(); }});
  runtime.start();
  const Published<ApiResources> discovery = manager->runtime().discovery();
  AccessReviews reviews(manager->client());
  std::shared_ptr<const ApiResources> api;
  std::string problem;
  bool has_taken_over = false;
  Instant ask_at = now() + kAskForTtlRightsAfter;
  Instant confirm_at = now() + kConfirmTtlRightsAfter;
  while (true) {
    api = co_await discovery.next(api, ask_at);
    if (now() >= ask_at) {
      reviews.expire_refusals();
      ask_at = now() + kAskForTtlRightsAfter;
      has_taken_over = false;
    }
    if (now() >= confirm_at) {
      reviews.expire("");
      confirm_at = now() + kConfirmTtlRightsAfter;
    }
    if (api->entries.empty()) continue;
    Result<> own;
    if (!has_taken_over) own = co_await check_takeover(manager->client(), &settings, kTtlWebhooks);
    has_taken_over = own.has_value();
    Result<std::vector<Resource>> resources = std::vector<Resource>();
    if (own) resources = co_await permitted_resources(&reviews, deletable_resources(*api));
    if (resources) {
      set_controllers(runtime, "ttl", {ttl_controller(*resources, {settings, options.dry_run})});
    } else {
      log::warning("cannot find the resources to watch for the TTL label",
                   {{"cause", resources.error().message()}});
    }
    const std::string cause = own ? "" : own.error().message();
    if (!own && cause != problem) log::warning("the TTL label deletes nothing", {{"cause", cause}});
    problem = cause;
    if (options.once) break;
  }
  co_await runtime.settled();
  co_await runtime.stop();
}

}  // namespace keelson::policy::serve
