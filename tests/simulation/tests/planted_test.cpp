#include "tests/simulation/tests/planted.h"

#include <gtest/gtest.h>

#include <map>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "tests/simulation/replication_model.h"

namespace keelson::simulation {
namespace {

// A Pod then loses its finalizer before the Job's status lists it.
Plan untrack_first(const Plan& plan, const Key& /*key*/, View& /*view*/) {
  Plan removals;
  for (const Write& write : plan.writes()) {
    if (write.patch_type && write.precondition == Precondition::uid) {
      removals.patch(write.object, write.patch,
                     {.type = *write.patch_type, .precondition = write.precondition});
    }
  }
  return removals.finally(plan);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + 1)) {
    text.replace(at, from.size(), to);
  }
  return text;
}

void drop_from_body(http::Request& request, std::string_view method, Value::Path path) {
  if (request.method == method) request.body = to_json(parse_json(request.body)->without(path));
}

void delete_unguarded(http::Request& request) {
  drop_from_body(request, "DELETE", {"preconditions"});
}

void patch_unguarded(http::Request& request) {
  drop_from_body(request, "PATCH", {"metadata", "resourceVersion"});
}

// Such a watch starts from the present, and misses what happened since the last.
void resume_from_nowhere(http::Request& request) {
  request.target = replaced(request.target, "&resourceVersion=", "&ignored=");
}

std::string overlook_exclusions(std::string reply) {
  return replaced(std::move(reply), mark::kNotTo, "example.com/overlooked");
}

std::string mistake_teams(std::string reply) {
  return replaced(std::move(reply), R"("matchLabels":{"team":"blue"})",
                  R"("matchLabels":{"team":"red"} )");
}

// Stands for a cache that trusts versions to rise: when a list has an older version of an object
// than the watch has seen, it keeps the newer. Without a restore, no list has.
RunOptions keeping_newer_versions(Scenario::Maker scenario) {
  const auto wrap = [](Link inner) {
    const auto newest = std::make_shared<std::map<std::string, Object>>();
    const auto keep_newer = [newest](std::string piece) {
      const std::string events = piece;
      for (const std::string_view line : split(events, '\n')) {
        const Value event = parse_json(line).value_or(Value());
        const Object seen(event["object"]);
        if (event["type"] != "ADDED" && event["type"] != "MODIFIED") continue;
        Object& kept =
            newest->try_emplace(fmt::format("{} {}", seen.kind(), seen.uid()), seen).first->second;
        if (parse_integer(seen.resource_version()) >= parse_integer(kept.resource_version())) {
          kept = seen;
        } else {
          piece = replaced(std::move(piece), line, to_json(event.with("object", kept.value())));
        }
      }
      return piece;
    };
    return std::make_shared<Tap>(std::move(inner), Tap::Bugs{.in_reply = keep_newer});
  };
  return {.scenario = scenario, .wrap = wrap};
}

// The second write would mend the first, so only a fault between the two shows it.
Plan record_after_creating(const Plan& plan, const Key& /*key*/, View& /*view*/) {
  const auto& writes = plan.writes();
  if (writes.size() != 1 || writes[0].verb != Write::Verb::create) return plan;
  const Object& replica = writes[0].object;
  return Plan().create(replica.without({"metadata", "annotations"})).apply(replica);
}

Plan never_remove(const Plan& plan, const Key& /*key*/, View& /*view*/) {
  return !plan.writes().empty() && plan.writes()[0].verb == Write::Verb::remove ? Plan() : plan;
}

Plan stamp_endpoints(const Plan& plan, const Key& key, View& view) {
  const auto current = view.get({"", "v1", "endpoints", "Endpoints"}, key);
  if (!current || !plan.empty() || current->labels().size() < 2) return plan;
  const std::string minute =
      format_timestamp(std::chrono::floor<std::chrono::minutes>(view.time()));
  return Plan().update(*current, current->with_annotation("at", minute)).requeue_after(1min);
}

// The controller asks for `extra` more Pods than the ReplicaSet does.
RunOptions miscounting(std::int64_t extra) {
  using Both = std::pair<ObjectReconciler, std::int64_t>;
  const auto run = [](const Object& set, View& view, const Both& both) {
    const std::int64_t wanted = set.at({"spec", "replicas"}).as_integer();
    // It comes to its senses, so that only the checks of each write can find it.
    const bool is_new = set.at({"status", "observedGeneration"}) != set.metadata()["generation"];
    return both.first(is_new ? set.with({"spec", "replicas"}, wanted + both.second) : set, view);
  };
  return {.scenario = make_replica_sets, .tamper = [run, extra](Controller& controller) {
            if (controller.name != "replicaset") return;
            controller.reconcile = ObjectReconciler(
                run, Both(std::get<ObjectReconciler>(controller.reconcile), extra));
          }};
}

// The controller trusts its caches: its plans lose their live reads.
RunOptions without_live_reads(Scenario::Maker scenario) {
  const auto run = [](const Object& workload, View& view, const ObjectReconciler& sound) {
    Result<Plan> plan = sound(workload, view);
    if (!plan || plan->live_reads().empty()) return plan;
    Plan unchecked;
    for (const Write& write : plan->writes()) {
      if (write.verb == Write::Verb::remove) unchecked.remove(write.object);
    }
    return unchecked.empty() ? plan : Result<Plan>(unchecked);
  };
  return {.scenario = scenario, .tamper = [run](Controller& controller) {
            controller.reconcile =
                ObjectReconciler(run, std::get<ObjectReconciler>(controller.reconcile));
          }};
}

// The garbage collector believes its caches, for its deletes or for its edits.
template <Write::Verb Verb>
Plan believe_caches(const Plan& plan, const Key& /*key*/, View& /*view*/) {
  if (plan.writes().size() != 1 || plan.writes()[0].verb != Verb) return plan;
  const Write& write = plan.writes()[0];
  return Verb == Write::Verb::remove
             ? Plan().remove(write.object, {.propagation = write.propagation})
             : Plan().patch(write.object, write.patch, {});
}

std::vector<Planted> planted_bugs() {
  const auto forget_triggers = [](Controller& controller) { controller.triggers.pop_back(); };
  return {
      {"ReplicaDeletedUnguarded", tapped(make_replication, {delete_unguarded}), kTrespass},
      {"SweptUnguarded", tapped(make_policies, {delete_unguarded}), kTrespass},
      {"ReplicaPatchedUnguarded", tapped(make_replication, {patch_unguarded}), kTrespass},
      {"SlicePatchedUnguarded", tapped(make_endpoints, {patch_unguarded}), kTrespass},
      {"ExclusionsOverlooked", tapped(make_replication, {.in_reply = overlook_exclusions}), kLeak},
      {"ClonedToTheWrongTeam", tapped(make_policies, {.in_reply = mistake_teams}), kLeak},
      {"WatchResumedFromNowhere", tapped(make_sites, {resume_from_nowhere}), kWrongCache},
      {"NewerVersionKept", keeping_newer_versions(make_sites), kWrongCache, true},
      {"CopiedByALostLabel", keeping_newer_versions(make_replication), kLeak, true},
      {"RecordWrittenSecond", altered(make_replication, record_after_creating), kWrongState},
      {"NothingRemoved", altered(make_endpoints, never_remove), kWrongState},
      {"OnePodTooMany", miscounting(1), kWrongState},
      {"OnePodTooFew", miscounting(-1), kTrespass},
      {"PodAdoptedUnguarded", tapped(make_replica_sets, {patch_unguarded}), kTrespass},
      {"OrdinalDeletedByACache", without_live_reads(make_stateful_sets), kTrespass},
      {"DaemonDeletedByACache", without_live_reads(make_daemon_sets), kTrespass},
      {"JobPodUntrackedFirst", altered(make_jobs, untrack_first), kWrongState},
      {"JobDeletedUnguarded", tapped(make_jobs, {delete_unguarded}), kTrespass},
      {"PodCollectedUnguarded", tapped(make_housekeeping, {patch_unguarded}), kTrespass},
      {"CollectedByACache", altered(make_garbage, believe_caches<Write::Verb::remove>), kTrespass},
      {"OwnerEndedByACache", altered(make_garbage, believe_caches<Write::Verb::update>), kTrespass},
      {"GarbageDeletedUnguarded", tapped(make_garbage, {delete_unguarded}), kTrespass},
      {"GarbageLeft", altered(make_garbage, never_remove), kWrongState},
      {"StampedEachMinute", altered(make_endpoints, stamp_endpoints), kRestless},
      {"NewNamespacesMissed",
       {.scenario = make_replication, .tamper = forget_triggers},
       kWrongState},
  };
}

INSTANTIATE_TEST_SUITE_P(Each, PlantedBug, ::testing::ValuesIn(planted_bugs()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace keelson::simulation
