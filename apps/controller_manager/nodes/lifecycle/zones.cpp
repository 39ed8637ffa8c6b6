// One key decides for all zones, since what a zone may do depends on the others. It counts the
// Nodes at most once in --node-monitor-period or once a turn, and no heartbeat wakes it.

#include <map>

#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "apps/controller_manager/nodes/lifecycle/controllers.h"
#include "apps/controller_manager/nodes/node_state.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::nodes {
namespace {

struct Zone {
  // These two leave out the Nodes with the label node.kubernetes.io/exclude-disruption.
  std::int64_t ready = 0;
  std::int64_t not_ready = 0;
  // By name.
  std::vector<Object> waiting;
  // By the taints themselves, so that a restart does not hasten the next.
  Timestamp last_tainted;
};

struct Zones {
  // A name is "region/zone".
  std::map<std::string, Zone> by_name;
  std::vector<Object> tainted;
  // One of those that count.
  std::optional<Object> ready_node;
  bool is_any_down = false;
};

std::string zone_of(const Object& node) {
  const auto label = [&](std::string_view beta, std::string_view stable) {
    return node.label(beta).value_or(node.label(stable).value_or(""));
  };
  return fmt::format(
      "{}/{}", label("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
      label("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"));
}

Zones count_nodes(const View& view) {
  Zones zones;
  const Timestamp now = view.time();
  for (const Object& node : view.list(resources::nodes())) {
    Zone& zone = zones.by_name[zone_of(node)];
    if (!node.label("node.kubernetes.io/exclude-disruption")) {
      const bool is_ready = readiness_of(node) == "True";
      ++(is_ready ? zone.ready : zone.not_ready);
      zones.is_any_down |= !is_ready;
      if (is_ready && !zones.ready_node) zones.ready_node = node;
    }
    if (awaits_eviction(node)) zone.waiting.push_back(node);
    if (has_eviction_taint(node)) zones.tainted.push_back(node);
    for (const Taint taint : Node(node).spec().taints()) {
      const auto added = is_eviction_taint(taint) ? time_in(taint.time_added()) : std::nullopt;
      if (added && *added <= now) zone.last_tainted = std::max(zone.last_tainted, *added);
    }
  }
  return zones;
}

// kube-controller-manager has a NUL between the region and the zone, and dashboards select by that.
std::string metric_label_of(std::string_view zone) {
  if (zone == "/") return {};
  return std::string(zone).replace(zone.find('/'), 1, std::string_view(":\0:", 3));
}

metrics::Counter evictions_in(std::string_view zone) {
  return {"node_collector_evictions_total",
          "Nodes that were tainted NoExecute for not being ready.",
          {{"zone", metric_label_of(zone)}}};
}

void report_health(std::string_view name, const Zone& zone) {
  const std::string label = metric_label_of(name);
  const auto set = [&](std::string_view metric, std::string_view help, double value) {
    metrics::Gauge(metric, help, {{"zone", label}}).set(value);
  };
  const auto all = static_cast<double>(zone.ready + zone.not_ready);
  set("node_collector_zone_size", "Nodes in the zone.", all);
  set("node_collector_unhealthy_nodes_in_zone", "Nodes in the zone that are not ready.",
      static_cast<double>(zone.not_ready));
  set("node_collector_zone_health", "The percentage of the zone's Nodes that are ready.",
      all > 0 ? 100 * static_cast<double>(zone.ready) / all : 100);
  // An alert on the counter's rate misses the first eviction unless it has seen the zero.
  evictions_in(name).add(0);
}

// A zone that has lost its last Node must not go on looking unhealthy.
void report_zones(const Zones& zones, const Value& memory) {
  for (const auto& [name, zone] : zones.by_name) report_health(name, zone);
  for (const Member& known : memory.members()) {
    if (!zones.by_name.contains(std::string(known.name()))) report_health(known.name(), {});
  }
}

// A zone that is wholly down has the full rate, so that its Pods move to the others.
bool is_partly_down(const Zone& zone, const NodeSettings& settings) {
  if (zone.ready == 0 || zone.not_ready < 3) return false;
  const auto all = static_cast<double>(zone.not_ready + zone.ready);
  return static_cast<double>(zone.not_ready) / all >= settings.unhealthy_zone_threshold;
}

// The least time between two of its taints, or nothing while it may have none.
std::optional<Duration> interval_for(const Zone& zone, const NodeSettings& settings) {
  double rate = settings.eviction_rate;
  if (is_partly_down(zone, settings)) {
    const bool is_large = zone.ready + zone.not_ready > settings.large_cluster_size;
    rate = is_large ? settings.secondary_eviction_rate : 0;
  }
  if (rate <= 0) return std::nullopt;
  return std::chrono::round<Duration>(std::chrono::duration<double>(std::min(1 / rate, 1e9)));
}

// A zone's last turn. The key remembers it, or an empty array for a zone that is stopped.
struct Turn {
  Value value() const { return Value::array({taken_at.time_since_epoch().count(), node}); }

  Timestamp taken_at;
  // The next turn goes to the name after this, so a Node that cannot be tainted holds up no other.
  std::string node;
};

Turn last_turn(const Value& memory, const Zone& zone, Timestamp now) {
  if (memory.is_null()) return {.taken_at = zone.last_tainted};
  // A zone that was stopped waits one interval, in which more of its Nodes may come back.
  if (memory.items().empty()) return {.taken_at = now};
  const Timestamp remembered(Duration(memory.items()[0].as_integer()));
  return {.taken_at = std::clamp(remembered, zone.last_tainted, now),
          .node = std::string(memory.items()[1].as_string())};
}

Object with_eviction_taint(const Object& node, Timestamp now) {
  const Value taint = Value::map({{"key", outage_taint_for(node)},
                                  {"effect", "NoExecute"},
                                  {"timeAdded", format_timestamp(now)}});
  return node.with({"spec", "taints"}, Node(node).spec().taints().value().appended(taint));
}

Object without_eviction_taints(const Object& node) {
  const auto all = Node(node).spec().taints().value().items();
  std::vector<Value> kept(all.begin(), all.end());
  std::erase_if(kept, [](const Value& taint) { return is_eviction_taint(Taint(taint)); });
  return node.with({"spec", "taints"}, Value::array(std::move(kept)));
}

// When no Node is ready, the fault is more likely the control plane's than theirs.
Plan stop_all_evictions(const Zones& zones) {
  Plan lifting;
  for (const Object& node : zones.tainted) lifting.update(node, without_eviction_taints(node));
  Plan plan;
  std::vector<Member> stopped;
  for (const auto& [name, zone] : zones.by_name) {
    stopped.push_back({name, Value::array()});
    if (zone.waiting.empty()) continue;
    plan.warn(zone.waiting.front(), "EvictionStopped",
              "no Node is ready, so none is tainted NoExecute and their Pods stay");
  }
  // A Pod is evicted unless its Node's taint is lifted in time, so this has no long backoff.
  if (!zones.tainted.empty()) plan.finally(Plan().requeue_after(5s));
  return plan.in_parallel(lifting)
      .on_refusal(Plan::OnRefusal::go_on)
      .remember(Value::map(std::move(stopped)))
      .waiting_for("a Node to be ready");
}

Result<Plan> reconcile_zones(const Key& /*key*/, View& view, const NodeSettings& settings) {
  const Zones zones = count_nodes(view);
  const Value memory = view.remembered();
  report_zones(zones, memory);
  if (zones.is_any_down && !zones.ready_node) return stop_all_evictions(zones);

  // A run that fails remembers nothing, though its writes may have been made. So the run after it
  // takes the same turns without writing, unless the failure was only that the cache was behind.
  const auto failure = view.last_failure();
  const bool may_write = !failure || (failure->error.code() == 409 && !failure->verb);
  const Timestamp now = view.time();
  std::vector<Member> turns;
  Plan plan;
  Plan tainting;
  for (const auto& [name, zone] : zones.by_name) {
    const std::optional<Duration> interval = interval_for(zone, settings);
    if (!interval) {
      turns.push_back({name, Value::array()});
      if (zone.waiting.empty()) continue;
      plan.waiting_for(fmt::format("more Nodes of the zone {} to be ready", quote(name)));
      if (!is_partly_down(zone, settings)) continue;
      plan.warn(
          zone.waiting.front(), "EvictionStopped",
          fmt::format("too many Nodes of its region/zone {} are not ready, so no more are tainted "
                      "NoExecute and their Pods stay",
                      quote(name)));
      continue;
    }
    Turn turn = last_turn(memory[name], zone, now);
    const bool is_due = turn.taken_at + *interval <= now;
    if (is_due && !may_write) turn.taken_at = now;
    if (is_due && !zone.waiting.empty()) {
      const auto next = std::ranges::upper_bound(zone.waiting, turn.node, {}, &Object::name);
      const Object& node = next != zone.waiting.end() ? *next : zone.waiting.front();
      if (may_write) tainting.update(node, with_eviction_taint(node, now));
      turn = {.taken_at = now, .node = std::string(node.name())};
    }
    turns.push_back({name, turn.value()});
    if (turn.taken_at + *interval > now) plan.requeue_after(turn.taken_at + *interval - now);
  }
  if (const auto& witness = zones.ready_node) {
    // The cache may not show yet that the last Node is down too.
    plan.require_unchanged(*witness);
  }
  // Waiting keeps the key, and so its memory of the zones.
  return plan.in_parallel(tainting)
      .on_refusal(Plan::OnRefusal::go_on)
      .remember(Value::map(std::move(turns)))
      .waiting_for("a Node to fail");
}

// A ready Node matters too: when the last one is deleted, all evictions must stop. An eviction is
// counted when the watch shows it, which it also does for a write whose reply was lost.
std::vector<Key> note_node_in_zone(const Change& change, View& /*view*/) {
  if (change.before && change.after && !has_eviction_taint(*change.before) &&
      has_eviction_taint(*change.after)) {
    evictions_in(zone_of(*change.after)).add();
  }
  return {Key("", "all zones")};
}

}  // namespace

Controller zone_controller(const NodeSettings& settings) {
  return {.name = "node-zones",
          .reconcile = KeyReconciler(reconcile_zones, settings),
          .triggers = {{resources::nodes(), note_node_in_zone}},
          .batch_period = settings.monitor_period,
          .caches = {{.query = {.resource = resources::nodes()},
                      .fields = {"metadata.labels[topology.kubernetes.io/region]",
                                 "metadata.labels[topology.kubernetes.io/zone]",
                                 "metadata.labels[failure-domain.beta.kubernetes.io/region]",
                                 "metadata.labels[failure-domain.beta.kubernetes.io/zone]",
                                 "metadata.labels[node.kubernetes.io/exclude-disruption]",
                                 "spec.taints", "status.conditions[type=Ready].status"}}}};
}

}  // namespace keelson::controller_manager::nodes
