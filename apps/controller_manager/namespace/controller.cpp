#include "apps/controller_manager/namespace/controller.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/namespace/status.h"

namespace keelson::controller_manager {
namespace {

// An API server that has yet to see the deletion still admits new objects.
constexpr Duration kAdmissionGrace = 5s;
// How long caches may load before the work goes on without them.
constexpr Duration kLoadingGrace = 10s;
constexpr Duration kFirstNamespaceRetry = 50ms;
constexpr Duration kLongestNamespaceRetry = 1min;
constexpr std::size_t kMostRemovedInOneRun = 500;

// What one run leaves for the next. Losing it only repeats work.
struct Attempts {
  static Attempts from(const Value& memory) {
    return {.failures = memory["failures"].as_integer(),
            .failure = std::string(memory["failure"].as_string()),
            .retry_at = Timestamp(Duration(memory["retryAt"].as_integer())),
            .loading_since = Timestamp(Duration(memory["loadingSince"].as_integer())),
            .has_swept = memory["swept"].as_bool()};
  }
  Value value() const {
    return Value::map({{"failures", failures},
                       {"failure", failure},
                       {"retryAt", retry_at.time_since_epoch().count()},
                       {"loadingSince", loading_since.time_since_epoch().count()},
                       {"swept", has_swept}});
  }

  // A run that fails cannot write the status if its live reads were the cause. So the next run only
  // reports the failure, and since that one succeeds, the backoff is kept here.
  void note(const Error& error, Timestamp time) {
    const auto times = std::int64_t{1} << std::min<std::int64_t>(failures++, 20);
    retry_at = time + std::min(kFirstNamespaceRetry * times, kLongestNamespaceRetry);
    // A conflict usually means only that a cache was behind.
    const bool is_passing = error.code() == 409 && kFirstNamespaceRetry * times < kLoadingGrace;
    failure = is_passing ? "" : error.message();
    has_swept = false;
  }

  std::int64_t failures = 0;
  std::string failure;
  Timestamp retry_at;
  Timestamp loading_since;
  // The kinds that are not cached have been deleted.
  bool has_swept = false;
};

struct Contents {
  // Only the Pods while there are any, so that what guards them, such as a NetworkPolicy, outlasts
  // them.
  std::vector<NamespaceContent> remaining;
  bool are_pods = false;
  // The resources whose caches cannot be read.
  std::vector<std::string> unreadable;
};

Contents contents_of(const Object& ns, const View& view, const ServedKinds& kinds) {
  Contents contents;
  if (std::vector<Object> pods = view.list(resources::pods(), ns.name()); !pods.empty()) {
    contents.remaining.push_back({&resources::pods(), std::move(pods)});
    contents.are_pods = true;
    return contents;
  }
  for (const ServedKind& kind : kinds.deletable) {
    const Resource& resource = kind.resource;
    if (!resource.namespaced || !kind.is_cached) continue;
    if (view.state(resource).value_or(Cache::State::loading) == Cache::State::loading) {
      contents.unreadable.push_back(resource.qualified_name());
    } else if (std::vector<Object> objects = view.list(resource, ns.name()); !objects.empty()) {
      contents.remaining.push_back({&resource, std::move(objects)});
    }
  }
  return contents;
}

// Each is deleted by its UID. A request for a whole collection has no precondition, so one that
// arrived late could empty a new namespace of the same name.
Plan removals_of(const std::vector<NamespaceContent>& remaining, std::size_t first) {
  Plan plan;
  // Each attempt starts with another kind, so that one that always fails holds up no other.
  for (std::size_t i = 0; i < remaining.size(); ++i) {
    for (const Object& object : remaining[(first + i) % remaining.size()].objects) {
      if (plan.writes().size() == kMostRemovedInOneRun) return plan;
      if (!object.is_deleting()) plan.remove(object, {.precondition = Precondition::uid});
    }
  }
  return plan;
}

Plan sweep_of(const Object& ns, const ServedKinds& kinds) {
  Plan plan;
  for (const ServedKind& kind : kinds.deletable) {
    if (kind.resource.namespaced && !kind.is_cached && !kind.is_failing)
      plan.remove_all({.resource = kind.resource, .ns = std::string(ns.name())});
  }
  return plan;
}

Object finalized(const Object& ns) {
  const auto finalizers = ns.at({"spec", "finalizers"}).items();
  std::vector<Value> kept(finalizers.begin(), finalizers.end());
  if (std::erase(kept, Value("kubernetes")) == 0) return ns;
  return ns.with({"spec", "finalizers"}, Value::array(std::move(kept)));
}

Plan plan_termination(const Object& ns, const View& view, const ServedKinds& kinds,
                      Attempts& attempts) {
  const Timestamp time = view.time();
  const Contents contents = contents_of(ns, view, kinds);
  Plan plan;
  if (!contents.unreadable.empty()) {
    if (attempts.loading_since == Timestamp()) attempts.loading_since = time;
    plan.waiting_for("the watches of " + join(contents.unreadable, ", "));
    if (const Timestamp end = attempts.loading_since + kLoadingGrace; time < end)
      return std::move(plan.requeue_after(end - time));
  }
  const Timestamp deleted =
      parse_timestamp(ns.metadata()["deletionTimestamp"].as_string()).value_or(Timestamp());
  if (time < deleted + kAdmissionGrace) {
    return std::move(plan.waiting_for("every API server to see its deletion")
                         .requeue_after(deleted + kAdmissionGrace - time));
  }

  const std::vector<std::string>& undiscovered = kinds.discovered->failed_group_versions;
  if (!undiscovered.empty()) plan.waiting_for("discovery of " + join(undiscovered, ", "));
  const auto report = [&] {
    plan.replace_status(
        ns, terminating_status(ns, {undiscovered, attempts.failure, contents.remaining}, time));
  };
  if (const auto failure = view.last_failure()) attempts.note(failure->error, time);
  if (time < attempts.retry_at) {
    if (!attempts.failure.empty()) report();
    return std::move(plan.waiting_for("its next attempt").requeue_after(attempts.retry_at - time));
  }
  attempts.failure.clear();

  Plan removals = removals_of(contents.remaining, attempts.failures);
  if (contents.remaining.empty() && !std::exchange(attempts.has_swept, true)) {
    removals = sweep_of(ns, kinds);
    // No watch tells when that is done.
    if (!removals.empty()) plan.requeue_after(0s);
  }
  if (!removals.empty()) {
    plan.require_unchanged(ns);
    if (!contents.are_pods) plan.require_none(resources::pods(), Key(ns.name(), ""), "is left");
    return std::move(plan.in_parallel(removals).on_refusal(Plan::OnRefusal::go_on));
  }

  report();
  for (const auto& [resource, objects] : contents.remaining) {
    const Object& first = objects.front();
    const std::string_view finalizer = first.metadata()["finalizers"][0].as_string();
    plan.waiting_for(fmt::format("{} of its {} to go, such as {}{}{}", objects.size(),
                                 resource->qualified_name(), first.name(),
                                 finalizer.empty() ? "" : ", which has the finalizer ", finalizer));
  }
  if (!contents.remaining.empty() || !undiscovered.empty()) return plan;

  const Object done = finalized(ns);
  if (done == ns) return std::move(plan.waiting_for("other programs' finalizers"));
  // Whatever the caches have missed would outlive the namespace, and return with its name.
  plan.require_served(kinds.discovered);
  for (const ServedKind& kind : kinds.deletable) {
    if (kind.resource.namespaced) plan.require_none(kind.resource, Key(ns.name(), ""), "is left");
  }
  return std::move(plan.replace(ns, done, "finalize"));
}

Result<Plan> reconcile_namespace(const Object& ns, View& view,
                                 const Published<ServedKinds>& kinds) {
  if (!ns.is_deleting() || types::core_v1::Namespace(ns).spec().finalizers().empty()) return Plan();
  const Value& memory = view.remembered();
  Attempts attempts = Attempts::from(memory["uid"] == ns.uid() ? memory : Value());
  Plan plan = plan_termination(ns, view, *view.read(kinds), attempts);
  return std::move(plan.remember(attempts.value().with("uid", ns.uid())));
}

}  // namespace

Controller namespace_controller(const Published<ServedKinds>& kinds) {
  Controller controller{.name = std::string(kNamespaceController),
                        .resource = resources::namespaces(),
                        .reconcile = ObjectReconciler(reconcile_namespace, kinds),
                        .wanted = [](const Object& ns) { return ns.is_deleting(); },
                        // The status counts what remains, which changes with each Pod that goes.
                        .batch_period = 200ms,
                        .caches = {{.query = {.resource = resources::namespaces()}}}};
  const std::shared_ptr<const ServedKinds> latest = kinds.latest();
  for (const ServedKind& kind : latest->deletable) {
    if (kind.resource.namespaced && kind.is_cached)
      controller.caches.push_back(metadata_cache(kind.resource));
  }
  return controller;
}

}  // namespace keelson::controller_manager
