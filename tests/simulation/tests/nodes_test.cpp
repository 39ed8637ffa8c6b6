#include "tests/simulation/nodes.h"

#include "apps/controller_manager/nodes/lifecycle/controllers.h"
#include "tests/simulation/nodes_model.h"
#include "tests/simulation/tests/planted.h"
#include "tests/simulation/tests/seeds.h"

namespace keelson::simulation::nodes {
namespace {

using controller_manager::NodeSettings;

// The same writes in the same order, without the live reads that guard them.
Plan unchecked(const Plan& plan) {
  if (plan.writes().empty()) return plan;
  Plan bare;
  for (const Write& write : plan.writes()) {
    if (write.verb == Write::Verb::remove) {
      bare.remove(write.object);
    } else {
      bare.patch(
          write.object, write.patch,
          {.type = write.patch_type.value_or(PatchType::merge), .subresource = write.subresource});
    }
  }
  return bare;
}

RunOptions with_bug_in(std::string_view name, void (*plant)(Controller&)) {
  return {.scenario = make_nodes, .tamper = [name, plant](Controller& controller) {
            if (controller.name == name) plant(controller);
          }};
}

using AsyncBug = Task<Result<Plan>> (*)(Key, View, Client, AsyncReconciler);

template <AsyncBug Bug>
void around_heartbeats(Controller& controller) {
  controller.reconcile = AsyncReconciler(Bug, std::get<AsyncReconciler>(controller.reconcile));
}

Task<Result<Plan>> believe_cached_lease(Key key, View view, Client client, AsyncReconciler sound) {
  KEELSON_CO_TRY(const Plan plan, co_await sound(std::move(key), view, std::move(client)));
  co_return unchecked(plan);
}

// It has the whole grace period run from the last heartbeat, whatever the server did meanwhile, and
// still reads the Lease live.
Task<Result<Plan>> overlook_outages(Key key, View view, Client /*client*/,
                                    AsyncReconciler /*sound*/) {
  const auto node = view.get(resources::nodes(), key);
  const Key lease_key("kube-node-lease", key.name());
  const auto lease = view.get(resources::leases(), lease_key);
  if (!node || ready_status(*node) == "Unknown") co_return Plan().remember(nullptr);
  const Value seen =
      Value::array({node->uid(), (*node)["status"], lease ? (*lease)["spec"] : Value()});
  const std::int64_t time = view.time().time_since_epoch().count();
  const Value memory = view.remembered();
  if (memory["seen"] != seen)
    co_return Plan()
        .remember(Value::map({{"seen", seen}, {"at", time}}))
        .requeue_after(kGracePeriod);
  const Duration left = kGracePeriod - Duration(time - memory["at"].as_integer());
  if (left > 0s) co_return Plan().requeue_after(left);
  const Value ready = Value::map({{"type", "Ready"},
                                  {"status", "Unknown"},
                                  {"lastTransitionTime", format_timestamp(view.time())}});
  co_return Plan()
      .require_as_read(resources::leases(), lease_key, lease)
      .patch(*node, Value().with({"status", "conditions"}, Value::array({ready})),
             {.subresource = "status"});
}

// A new leader takes a Lease's own time for when it last heard from the Node.
Task<Result<Plan>> trust_renew_time(Key key, View view, Client client, AsyncReconciler sound) {
  const auto lease = view.get(resources::leases(), "kube-node-lease", key.name());
  const bool is_first = view.remembered()[2].as_integer() == 0;
  KEELSON_CO_TRY(Plan plan, co_await sound(std::move(key), view, std::move(client)));
  const auto memory = plan.memory().value_or(Value());
  if (!is_first || !lease || memory[2].as_integer() == 0) co_return std::move(plan);
  const Timestamp renewed = parse_timestamp(lease->at({"spec", "renewTime"}).as_string()).value();
  const auto items = memory.items();
  co_return plan.remember(Value::array({items[0], items[1], renewed.time_since_epoch().count(), 0}))
      .requeue_after(1ms);
}

void believe_caches_of_objects(Controller& controller) {
  const auto run = [](const Object& object, View& view,
                      const ObjectReconciler& sound) -> Result<Plan> {
    KEELSON_TRY(const Plan plan, sound(object, view));
    return unchecked(plan);
  };
  controller.reconcile = ObjectReconciler(run, std::get<ObjectReconciler>(controller.reconcile));
}

// A ServiceCIDR is let go as soon as it is deleted.
void release_at_once(Controller& controller) {
  const auto run = [](const Object& cidr, View& view,
                      const ObjectReconciler& sound) -> Result<Plan> {
    if (!cidr.is_deleting()) return sound(cidr, view);
    return Plan().remove_finalizer(cidr, "networking.k8s.io/service-cidr-finalizer");
  };
  controller.reconcile = ObjectReconciler(run, std::get<ObjectReconciler>(controller.reconcile));
}

void use_zone_settings(Controller& controller, const NodeSettings& settings) {
  controller = controller_manager::nodes::zone_controller(settings);
}

void never_stop(Controller& controller) {
  use_zone_settings(controller, {.unhealthy_zone_threshold = 2});
}

void never_slow_down(Controller& controller) {
  use_zone_settings(controller, {.large_cluster_size = kLargeZone, .secondary_eviction_rate = 0.1});
}

void never_wait(Controller& controller) { use_zone_settings(controller, {.eviction_rate = 100}); }

// It goes on when no Node is ready.
Plan taint_all_the_same(const Plan& plan, const Key& key, View& view) {
  if (key.name() != "all zones" || plan.waits() != std::vector<std::string>{"a Node to be ready"})
    return plan;
  const Value taint = Value::map({{"key", "node.kubernetes.io/not-ready"},
                                  {"effect", "NoExecute"},
                                  {"timeAdded", format_timestamp(view.time())}});
  const Object node = view.list(resources::nodes()).front();
  return Plan().update(node, node.with({"spec", "taints"}, node["spec"]["taints"].appended(taint)));
}

bool assigns_ranges(const Plan& plan) {
  return !plan.writes().empty() && plan.writes()[0].patch["spec"].contains("podCIDRs");
}

// The same blocks in the same order, for the Nodes from that one on and round again.
Plan beginning_with(std::size_t first, const Plan& plan) {
  const std::vector<Write>& writes = plan.writes();
  Plan reordered;
  for (std::size_t at = 0; at < writes.size(); ++at)
    reordered.patch(writes[(first + at) % writes.size()].object, writes[at].patch, {});
  return reordered.remember(plan.memory().value());
}

// It takes a write whose reply was lost to have failed, and gives that block to the next Node.
Plan go_on_after_a_lost_reply(const Plan& plan, const Key& /*key*/, View& view) {
  return assigns_ranges(plan) && view.last_failure() ? beginning_with(1, plan) : plan;
}

// A new leader begins with any Node. Only a late write of the old one can tell the difference.
Plan begin_anywhere(const Plan& plan, const Key& /*key*/, View& view) {
  if (!assigns_ranges(plan) || !view.remembered().is_null() || view.last_failure()) return plan;
  return beginning_with(view.time().time_since_epoch().count() % 1009, plan);
}

// It knows only of the blocks that it has given itself, and so forgets them in a crash.
Plan rely_on_memory(const Plan& plan, const Key& /*key*/, View& view) {
  if (!assigns_ranges(plan) || !view.remembered().is_null()) return plan;
  const Value first = Value::array({"10.0.0.0/24", "fd00::/64"});
  return Plan()
      .patch(plan.writes()[0].object, Value().with({"spec", "podCIDRs"}, first), {})
      .remember(plan.memory().value());
}

std::vector<Planted> planted_bugs() {
  return {
      {"CondemnedByAStalledWatch",
       with_bug_in("node-heartbeat", around_heartbeats<believe_cached_lease>), kCondemned},
      {"CondemnedAfterAnOutage", with_bug_in("node-heartbeat", around_heartbeats<overlook_outages>),
       kCondemned},
      {"CondemnedByANewLeader", with_bug_in("node-heartbeat", around_heartbeats<trust_renew_time>),
       kCondemned},
      {"TaintedWithoutARate", with_bug_in("node-zones", never_wait), kHasty},
      {"TaintedInASmallUnhealthyZone", with_bug_in("node-zones", never_stop), kNotStopped},
      {"TaintedFastInALargeUnhealthyZone", with_bug_in("node-zones", never_slow_down), kHasty},
      {"TaintedWhileAllAreDown", altered(make_nodes, taint_all_the_same), kNotStopped},
      {"EvictedByACache", with_bug_in("taint-eviction", believe_caches_of_objects), kEvicted},
      {"RangeForgottenInACrash", altered(make_nodes, rely_on_memory), kGivenTwice},
      {"RangeReusedAfterALostReply", altered(make_nodes, go_on_after_a_lost_reply), kGivenTwice},
      {"RangeReusedBeforeALateWrite", altered(make_nodes, begin_anywhere), kGivenTwice},
      {"ServiceCidrReleasedAtOnce", with_bug_in("service-cidr", release_at_once), kOrphaned},
  };
}

INSTANTIATE_TEST_SUITE_P(Nodes, Simulation, ::testing::Values(Program{"nodes", make_nodes}),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Nodes, PlantedBug, ::testing::ValuesIn(planted_bugs()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace keelson::simulation::nodes
