// A Node's silence is timed by this process's clock, from when it last saw a heartbeat or first saw
// the Node. So a new leader grants a whole grace period, and no kubelet's clock matters.
//
//   heard ---- late: read the Node live ---- silent: read the Lease live, and write Unknown
//
// The second read shows a heartbeat that a stalled watch has hidden. It cannot tell an outage of
// the API server, after which every Lease is old. So the first read proves that the server
// answered, and the rest of the grace period counts from that answer: a kubelet that is alive
// renews by then.

#include <algorithm>

#include "keelson/types/coordination_v1.h"

#include "apps/controller_manager/nodes/lifecycle/controllers.h"
#include "apps/controller_manager/nodes/node_state.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::nodes {
namespace {

constexpr std::string_view kLeaseNamespace = "kube-node-lease";
// A kubelet renews its Lease every 10 s, and one that does so should cost no request.
constexpr Duration kBeyondOneRenewal = 12s;
// An older Node has had its Event RegisteredNode from an earlier leader.
constexpr Duration kNewNodeAge = 1min;

// What a key remembers. Its times are in nanoseconds since 1970.
struct Silence {
  static Silence from(const Value& memory) {
    const auto items = memory.items();
    if (items.empty()) return {};
    return {items[0], items[1].as_integer(), items[2].as_integer(), items[3].as_integer()};
  }
  Value value() const { return Value::array({uid, heartbeat, heard_at, server_answered_at}); }

  Value uid;
  // A hash of the last heartbeats that were seen.
  std::int64_t heartbeat = 0;
  // Zero for a silence that is not being timed.
  std::int64_t heard_at = 0;
  // Zero until the Node is late and the API server has answered.
  std::int64_t server_answered_at = 0;
};

std::int64_t nanoseconds_of(Timestamp time) { return time.time_since_epoch().count(); }

std::string_view renew_time_of(const Object& lease) {
  return types::coordination_v1::Lease(lease).spec().renew_time();
}

std::int64_t hash_of_heartbeats(const Object& node, const std::optional<Object>& lease) {
  const std::hash<std::string_view> hash;
  std::size_t all = lease ? hash(renew_time_of(*lease)) : 0;
  if (const auto ready = condition_of(node, "Ready"))
    all = (((all * 31) + hash(ready->last_heartbeat_time())) * 31) + hash(ready->status());
  return static_cast<std::int64_t>(all);
}

// A write that the server has refused says nothing against the silence. Any other failure means
// that the Lease was renewed, or that the kubelet may not have been able to renew it either.
bool casts_doubt(const std::optional<Failure>& failure) {
  if (!failure) return false;
  return !failure->verb || (failure->error.code() != 409 && !Plan::is_refusal(failure->error));
}

Plan mark_unknown(const Object& node, const std::optional<Object>& lease, Timestamp now) {
  std::vector<Value> conditions;
  for (const char* type : {"Ready", "MemoryPressure", "DiskPressure", "PIDPressure"}) {
    const auto known = condition_of(node, type);
    if (known && known->status() == "Unknown") continue;
    const Value condition =
        Value::map({{"type", type},
                    {"status", "Unknown"},
                    {"reason", known ? "NodeStatusUnknown" : "NodeStatusNeverUpdated"},
                    {"message", known ? "Kubelet stopped posting node status."
                                      : "Kubelet never posted node status."},
                    {"lastTransitionTime", format_timestamp(now)}});
    conditions.push_back(
        known ? condition
              : condition.with("lastHeartbeatTime", Node(node).metadata().creation_timestamp()));
  }
  // The write names the Node's version, so a status that was posted meanwhile stops it.
  Plan plan;
  plan.require_as_read(resources::leases(), Key(kLeaseNamespace, node.name()), lease)
      .patch(node, Value().with({"status", "conditions"}, Value::array(std::move(conditions))),
             {.type = PatchType::strategic, .subresource = "status"});
  if (readiness_of(node) == "True")
    plan.note(node, "NodeNotReady",
              fmt::format("Node {} status is now: NodeNotReady", node.name()));
  return plan;
}

// The Events of a Node that has come or gone since the key's last run.
Plan announce(const Key& key, const std::optional<Object>& node, const Value& known_uid,
              Timestamp now) {
  Plan plan;
  if (!known_uid.is_null()) {
    plan.note(Object::make(resources::nodes(), "", key.name()).with({"metadata", "uid"}, known_uid),
              "RemovingNode",
              fmt::format("Node {0} event: Removing Node {0} from Controller", key.name()));
  }
  if (node && time_in(Node(*node).metadata().creation_timestamp()) > now - kNewNodeAge) {
    plan.note(*node, "RegisteredNode",
              fmt::format("Node {0} event: Registered Node {0} in Controller", key.name()));
  }
  return plan;
}

struct GracePeriods {
  Duration running;
  Duration starting;
};

Task<Result<Plan>> reconcile_heartbeat(Key key, View view, Client client, GracePeriods periods) {
  Silence silence = Silence::from(view.remembered());
  if (view.state(resources::nodes()) == Cache::State::loading ||
      view.state(resources::leases()) == Cache::State::loading) {
    co_return Plan()
        .remember(Silence{.uid = silence.uid}.value())
        .waiting_for("the watches of Nodes and Leases, and then grants a whole grace period");
  }
  const Timestamp now = view.time();
  const std::optional<Object> node = view.get(resources::nodes(), key);
  if (!node) co_return announce(key, node, silence.uid, now).remember(nullptr);
  Plan plan;
  if (const Value& uid = node->metadata()["uid"]; uid != silence.uid) {
    plan = announce(key, node, silence.uid, now);
    silence = {.uid = uid};
  }
  const std::string_view readiness = readiness_of(*node);
  if (readiness == "Unknown") {
    co_return plan.remember(Silence{.uid = silence.uid}.value())
        .waiting_for("its kubelet to post its status");
  }

  const std::optional<Object> lease = view.get(resources::leases(), kLeaseNamespace, key.name());
  const std::int64_t heartbeat = hash_of_heartbeats(*node, lease);
  const bool has_clock_gone_back =
      std::max(silence.heard_at, silence.server_answered_at) > nanoseconds_of(now);
  if (silence.heard_at == 0 || heartbeat != silence.heartbeat || has_clock_gone_back ||
      casts_doubt(view.last_failure())) {
    silence = {.uid = silence.uid, .heartbeat = heartbeat, .heard_at = nanoseconds_of(now)};
  }
  const Duration grace = readiness.empty() ? periods.starting : periods.running;
  const Duration until_late = std::clamp(kBeyondOneRenewal, grace / 2, grace / 4 * 3);
  const Timestamp late_at(Duration(silence.heard_at) + until_late);
  if (silence.server_answered_at == 0 && now < late_at) {
    plan.remember(silence.value()).requeue_after(late_at - now).waiting_for("its next heartbeat");
    co_return std::move(plan);
  }
  if (silence.server_answered_at == 0) {
    const Result<Object> live = co_await client.get(resources::nodes(), key);
    if (!live) co_return live.error().within("cannot tell whether its kubelet could be heard");
    silence.server_answered_at = nanoseconds_of(view.time());
    co_return plan.remember(silence.value()).requeue_after(grace - until_late);
  }
  const Timestamp due(Duration(silence.server_answered_at) + grace - until_late);
  co_return now < due ? plan.requeue_after(due - now) : mark_unknown(*node, lease, now);
}

}  // namespace

Controller heartbeat_controller(const NodeSettings& settings) {
  return {
      .name = "node-heartbeat",
      .resource = resources::nodes(),
      .reconcile = AsyncReconciler(
          reconcile_heartbeat,
          GracePeriods{settings.monitor_grace_period, settings.startup_grace_period}),
      .batch_period = settings.monitor_period,
      .caches = {{.query = {.resource = resources::nodes()},
                  .fields = {"metadata.creationTimestamp",
                             "status.conditions[type=Ready].lastHeartbeatTime",
                             "status.conditions[type=Ready].status",
                             "status.conditions[type=MemoryPressure].status",
                             "status.conditions[type=DiskPressure].status",
                             "status.conditions[type=PIDPressure].status"}},
                 {.query = {.resource = resources::leases(), .ns = std::string(kLeaseNamespace)},
                  .fields = {"spec.renewTime"},
                  .may_widen = true}}};
}

}  // namespace keelson::controller_manager::nodes
