// The controllers of Nodes and address ranges. The simulation covers how heartbeats are timed.

#include <gtest/gtest.h>

#include "keelson/base/metrics.h"
#include "keelson/testing/http.h"
#include "keelson/types/networking_v1.h"

#include "apps/controller_manager/controllers.h"
#include "apps/controller_manager/nodes/ipam/controller.h"
#include "apps/controller_manager/nodes/lifecycle/controllers.h"
#include "apps/controller_manager/nodes/service_cidr/controller.h"
#include "apps/controller_manager/nodes/taint_eviction/controller.h"
#include "apps/controller_manager/nodes/ttl/controller.h"
#include "apps/controller_manager/tests/batch_objects.h"

namespace keelson::controller_manager::nodes {
namespace {

using endpoints::test::kDeleting;
using endpoints::test::node;
using endpoints::test::pod;
using test::at;
using test::event_reasons;
using test::patched;
using test::summary_of;
using test::yaml;

// A controller that reconciles objects is given the first.
Plan plan_of(const Controller& controller, const std::vector<Object>& objects,
             std::string_view time = "00:00:00", Value memory = {},
             std::optional<Failure> failure = {}) {
  View view = View::of(objects, controller.caches, std::move(memory),
                       {.time = at(time), .last_failure = std::move(failure)});
  if (const auto* by_key = std::get_if<KeyReconciler>(&controller.reconcile))
    return (*by_key)(Key("", "any"), view).value();
  const Object subject = view.get(controller.resource, objects.front().key()).value();
  return std::get<ObjectReconciler>(controller.reconcile)(subject, view).value();
}

// The keys that the controller's last trigger names.
std::vector<Key> keys_for(const Controller& controller, const Change& change) {
  View view = View::of({}, controller.caches);
  return controller.triggers.back().keys(change, view);
}

double metric(std::string_view name, const std::string& label = {}) {
  return keelson::testing::metric_sum(metrics::render(), name, {label});
}

Object with_readiness(const Object& node, std::string_view status) {
  return patched(
      node, fmt::format(R"({{status: {{conditions: [{{type: Ready, status: "{}"}}]}}}})", status));
}

Object tainted(const Object& node, std::string_view taints) {
  return node.with({"spec", "taints"}, yaml(taints));
}

// So many Nodes named "<zone><number>", of which the first are unreachable.
void add_zone(std::vector<Object>& nodes, std::string_view zone, int all, int down) {
  for (int number = 0; number < all; ++number) {
    nodes.push_back(
        with_readiness(node(fmt::format("{}{}", zone, number)), number < down ? "Unknown" : "True")
            .with_label("topology.kubernetes.io/zone", zone));
  }
}

TEST(NodeFlags, WrongValuesAreRefusedByName) {
  const auto error_of = [](NodeSettings nodes) {
    const Result<> completed = nodes.complete();
    if (!completed) return completed.error().message();
    const auto made = make_controllers({.nodes = std::move(nodes)});
    return made ? std::string() : made.error().message();
  };
  const auto allocating = [&](std::string cluster, NodeSettings nodes = {}) {
    nodes.allocate_node_cidrs = true;
    nodes.cluster_cidr = std::move(cluster);
    return error_of(std::move(nodes));
  };
  EXPECT_EQ(error_of({.eviction_rate_text = "fast"}),
            R"(--node-eviction-rate: "fast" is not a number)");
  EXPECT_TRUE(error_of({.monitor_period = 0s}).starts_with("--node-monitor-period "));
  EXPECT_EQ(error_of({.cidr_allocator_type = "CloudAllocator", .cluster_cidr = "unused"}), "");
  EXPECT_TRUE(allocating("10.0.0.0/16", {.cidr_allocator_type = "CloudAllocator"})
                  .starts_with(R"(--cidr-allocator-type: "CloudAllocator" is not supported)"));
  EXPECT_EQ(allocating("fd00::/48, 10.0.0.0/16"), "");
  for (const char* cluster : {"", "10.0.0.0", "10.0.0/16", "10.0.0.0/33", "10.0.0.0/16,10.1.0.0/16",
                              "10.0.0.0/25", "fd00::/47", "10.0.0.0/16,"}) {
    EXPECT_TRUE(allocating(cluster).contains("--cluster-cidr")) << cluster;
  }
  EXPECT_TRUE(allocating("10.0.0.0/16,fd00::/48", {.node_mask_size = 24}).contains("dual stack"));
  EXPECT_TRUE(allocating("10.0.0.0/16", {.node_mask_size_ipv6 = 64}).contains("no IPv6 range"));
  EXPECT_TRUE(allocating("10.0.0.0/16", {.service_cluster_ip_range = "10.96.0.0"})
                  .starts_with("--service-cluster-ip-range: "));
}

TEST(NodeTaints, FollowConditionsAndKeepTheUsers) {
  const Object before = tainted(node("a", R"(
      {metadata: {labels: {kubernetes.io/os: linux, beta.kubernetes.io/os: windows}},
       spec: {unschedulable: true},
       status: {conditions: [{type: Ready, status: Unknown}, {type: DiskPressure, status: "False"}]}})"),
                                R"(
      [{key: mine, effect: NoSchedule, novel: true},
       {key: node.kubernetes.io/disk-pressure, effect: NoSchedule},
       {key: node.kubernetes.io/not-ready, effect: NoExecute, timeAdded: then}])");
  const Object after =
      test::edited_by(plan_of(node_taint_controller(), {before}).writes().at(0), before);
  EXPECT_EQ(after["spec"]["taints"], yaml(R"(
      [{key: mine, effect: NoSchedule, novel: true},
       {key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: then},
       {key: node.kubernetes.io/unreachable, effect: NoSchedule, timeAdded: "2025-02-01T00:00:00Z"},
       {key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: "2025-02-01T00:00:00Z"}])"));
  EXPECT_EQ(after.label("beta.kubernetes.io/os"), "linux");
  EXPECT_FALSE(node_taint_controller().wanted(after));
}

TEST(Zones, EachHasTheRateOfItsHealth) {
  const auto outcome = [](int all, int down) {
    std::vector<Object> nodes;
    add_zone(nodes, "a", all, down);
    add_zone(nodes, "b", 1, 0);
    const Plan plan = plan_of(zone_controller({}), nodes);
    return plan.writes().size() == 1 ? format_duration(plan.requeue_delay().value())
                                     : event_reasons(plan);
  };
  EXPECT_EQ(outcome(3, 2), "10s");
  EXPECT_EQ(outcome(20, 10), "10s");
  EXPECT_EQ(outcome(20, 11), "EvictionStopped");
  EXPECT_EQ(outcome(50, 49), "EvictionStopped");
  EXPECT_EQ(outcome(51, 50), "1m40s");
  EXPECT_EQ(outcome(4, 4), "10s");
}

TEST(Zones, LiftTheTaintsWhileNoNodeThatCountsIsReady) {
  std::vector<Object> nodes{node("c").with_label("node.kubernetes.io/exclude-disruption", "")};
  add_zone(nodes, "a", 2, 2);
  nodes[1] = tainted(nodes[1], "[{key: node.kubernetes.io/unreachable, effect: NoExecute}]");
  const Plan stopped = plan_of(zone_controller({}), nodes);
  ASSERT_EQ(summary_of(stopped), "edit a0");
  nodes[1] = test::edited_by(stopped.writes()[0], nodes[1]);
  EXPECT_EQ(nodes[1]["spec"]["taints"].size(), 0U);

  add_zone(nodes, "b", 1, 0);
  const Plan resumed = plan_of(zone_controller({}), nodes, "01:00:00", *stopped.memory());
  EXPECT_EQ(summary_of(resumed), "");
  EXPECT_EQ(summary_of(plan_of(zone_controller({}), nodes, "01:00:10", *resumed.memory())),
            "read b0, edit a0");
}

TEST(Zones, AreCountedAgainWhenAReadyNodeIsDeleted) {
  const Change deletion{.before = with_readiness(node("last"), "True")};
  EXPECT_EQ(keys_for(zone_controller({}), deletion).size(), 1U);
}

TEST(Zones, HaveTheOriginalsMetrics) {
  const std::string label = fmt::format(R"(zone="north:{}:measured")", '\0');
  const auto health = [&] {
    return std::vector{metric("node_collector_zone_size", label),
                       metric("node_collector_unhealthy_nodes_in_zone", label),
                       metric("node_collector_zone_health", label)};
  };
  std::vector<Object> nodes;
  add_zone(nodes, "measured", 4, 1);
  for (Object& each : nodes) each = each.with_label("topology.kubernetes.io/region", "north");
  const Plan plan = plan_of(zone_controller({}), nodes);
  EXPECT_EQ(health(), std::vector<double>({4, 1, 75}));

  const double evictions = metric("node_collector_evictions_total", label);
  const Object evicting = test::edited_by(plan.writes().at(0), nodes[0]);
  for (const Change& change : {Change{nodes[0], evicting}, {evicting, evicting}, {{}, evicting}})
    keys_for(zone_controller({}), change);
  EXPECT_EQ(metric("node_collector_evictions_total", label), evictions + 1);

  const Plan idle = plan_of(zone_controller({}), {nodes[1]}, "01:00:00", *plan.memory());
  plan_of(zone_controller({}), {}, "01:00:00", *idle.memory());
  EXPECT_EQ(health(), std::vector<double>({0, 0, 100}));
}

TEST(Zones, PassOverANodeThatCannotBeTainted) {
  std::vector<Object> nodes;
  add_zone(nodes, "a", 3, 2);
  const Failure refusal{Error("denied", "Forbidden", 403), Write::Verb::update};
  const Plan after = plan_of(zone_controller({}), nodes, "00:00:00", {}, refusal);
  EXPECT_EQ(summary_of(after), "");
  EXPECT_EQ(summary_of(plan_of(zone_controller({}), nodes, "00:00:10", *after.memory())),
            "read a2, edit a1");
}

TEST(PodReadiness, IsLeftToAKubeletThatStillReports) {
  const auto summary = [](std::string_view status) {
    return summary_of(
        plan_of(pod_readiness_controller(),
                {with_readiness(node("a"), status), pod(0), pod(1, endpoints::test::kUnready),
                 pod(2, "{spec: {nodeName: b}}")}));
  };
  EXPECT_EQ(summary("Unknown"), "read a, status p0");
  EXPECT_EQ(summary("False"), "");
}

TEST(TaintEviction, TimesEachTaintFromWhenItWasFirstSeen) {
  const Object guest = pod(0, R"({spec: {tolerations: [
      {key: drain, operator: Exists, tolerationSeconds: 10}, {operator: Exists, tolerationSeconds: 300}]}})");
  const auto plan = [&](std::string_view taints, std::string_view time, const Value& memory) {
    return plan_of(taint_eviction_controller(), {guest, tainted(node("a"), taints)}, time, memory);
  };
  const Value memory =
      *plan("[{key: node.kubernetes.io/not-ready, effect: NoExecute}]", "00:00:00", {}).memory();
  const char* swapped = "[{key: node.kubernetes.io/unreachable, effect: NoExecute}]";
  EXPECT_EQ(plan(swapped, "00:04:59", memory).requeue_delay(), 1s);
  EXPECT_EQ(summary_of(plan(swapped, "00:05:00", memory)), "read a, status p0, delete p0");
  EXPECT_EQ(plan("[{key: drain, effect: NoExecute}]", "00:01:00", memory).requeue_delay(), 10s);
  const Plan lifted = plan("[{key: drain, effect: NoSchedule}]", "00:05:00", memory);
  EXPECT_EQ(summary_of(lifted), "");
  EXPECT_EQ(lifted.events().at(0).message, "Cancelling deletion of Pod shop/p0");
}

TEST(TaintEviction, SparesWhatItCannotJudge) {
  const auto plan = [](std::string_view patch) {
    return plan_of(
        taint_eviction_controller(),
        {pod(0, patch), tainted(node("a"), R"([{key: sla, value: "9", effect: NoExecute}])")});
  };
  EXPECT_EQ(summary_of(plan(R"({spec: {tolerations: [{key: sla, value: "8"}]}})")),
            "read a, status p0, delete p0");
  EXPECT_EQ(summary_of(plan(R"({status: {conditions: [
      {type: DisruptionTarget, status: "True", reason: DeletionByTaintManager}]}})")),
            "read a, delete p0");
  EXPECT_TRUE(plan(kDeleting).empty());
  EXPECT_EQ(
      summary_of(plan(
          "{spec: {tolerations: [{operator: Exists, tolerationSeconds: 9223372036854775807}]}}")),
      "");
  const Plan unknown = plan(R"({spec: {tolerations: [{key: sla, operator: Gt, value: "8"}]}})");
  EXPECT_EQ(summary_of(unknown) + event_reasons(unknown), "UnknownTolerationOperator");
}

TEST(TaintEviction, CountsEachOfItsOwnDeletionsOnce) {
  const Controller controller = taint_eviction_controller();
  const auto counted = [&](const Change& change) {
    const double before = metric("taint_eviction_controller_pod_deletions_total");
    keys_for(controller, change);
    return metric("taint_eviction_controller_pod_deletions_total") - before;
  };
  const Object marked = pod(0, R"({status: {conditions: [
      {type: DisruptionTarget, status: "True", reason: DeletionByTaintManager}]}})");
  const Object terminating = patched(marked, kDeleting);
  EXPECT_EQ(counted({pod(0), marked}), 0);
  EXPECT_EQ(counted({marked, terminating}), 1);
  EXPECT_EQ(counted({terminating, {}}), 0);
  EXPECT_EQ(counted({marked, {}}), 1);
  EXPECT_EQ(counted({pod(0), {}}), 0);
}

TEST(NodeTtl, StaysOnItsStepNearABoundary) {
  const auto ttl = [](int count, std::string_view known) {
    std::vector<Object> nodes{Object::make(resources::nodes(), "", "new")};
    for (int number = 1; number < count; ++number) {
      nodes.push_back(Object::make(resources::nodes(), "", fmt::format("n{}", number))
                          .with_annotation("node.alpha.kubernetes.io/ttl", known));
    }
    return Object(plan_of(ttl_controller(), nodes).writes().back().patch)
        .annotations()["node.alpha.kubernetes.io/ttl"];
  };
  EXPECT_EQ(ttl(100, "0"), "0");
  EXPECT_EQ(ttl(101, "0"), "15");
  EXPECT_EQ(ttl(90, "15"), "15");
  EXPECT_EQ(ttl(89, "15"), "0");
  EXPECT_EQ(ttl(95, "300"), "15");
  EXPECT_EQ(ttl(2001, "soon"), "300");
}

TEST(AddressRanges, AreReadAsTheApiServerReadsThem) {
  for (const auto& [text, meant] : {std::pair("10.1.2.3/16", "10.1.0.0/16"),
                                    {"010.000.1.0/24", "10.0.1.0/24"},
                                    {"::ffff:10.0.1.0/120", "10.0.1.0/24"},
                                    {"FD00:0:0:0010::1/64", "fd00:0:0:10::/64"},
                                    {"1::/0", "::/0"}}) {
    EXPECT_EQ(AddressRange::parse(text).value().text(), meant);
  }
}

TEST(NodeIpam, GivesTheFreeBlocksInTheOrderOfVersions) {
  const Controller ipam =
      ipam_controller(AddressPlan::of({.cluster_cidr = "10.0.0.0/21,fd00::/56",
                                       .service_cluster_ip_range = "10.0.1.128/25"})
                          .value());
  const auto holding = [](std::string_view name, std::string_view range) {
    return node(name).with({"spec", "podCIDRs"}, Value::array({range}));
  };
  const auto waiting = [](std::string_view name, std::string_view version) {
    return node(name).with({"metadata", "resourceVersion"}, version);
  };
  const Plan plan = plan_of(ipam,
                            {holding("wide", "10.0.4.0/22"), holding("narrow", "10.0.2.64/26"),
                             holding("malformed", "ten/24"), holding("outside", "10.9.0.0/24"),
                             waiting("a", "100"), waiting("b", "99"), waiting("c", "101")},
                            "00:00:00", yaml("[1, 255]"));
  ASSERT_EQ(summary_of(plan), "edit b, edit a");
  EXPECT_EQ(plan.writes()[0].patch["spec"],
            yaml(R"({podCIDR: 10.0.3.0/24, podCIDRs: [10.0.3.0/24, "fd00:0:0:ff::/64"]})"));
  EXPECT_EQ(plan.writes()[1].patch["spec"]["podCIDRs"], yaml(R"([10.0.0.0/24, "fd00::/64"])"));
  EXPECT_EQ(event_reasons(plan), "InvalidPodCIDR InvalidPodCIDR CIDRNotAvailable");
}

TEST(NodeIpam, HasTheOriginalsMetrics) {
  const Controller ipam = ipam_controller(
      AddressPlan::of({.cluster_cidr = "10.7.0.0/21", .service_cluster_ip_range = "10.7.0.0/24"})
          .value());
  const auto of_pool = [](std::string_view name) {
    return metric(fmt::format("node_ipam_controller_{}", name), R"(clusterCIDR="10.7.0.0/21")");
  };
  const Object holder = node("a").with({"spec", "podCIDRs"}, yaml("[10.7.5.0/24]"));
  plan_of(ipam, {holder, node("b")});
  EXPECT_EQ(of_pool("cirdset_max_cidrs"), 8);
  EXPECT_EQ(of_pool("cidrset_usage_cidrs"), 0.25);

  const double allocations = of_pool("cidrset_cidrs_allocations_total");
  const double releases = of_pool("cidrset_cidrs_releases_total");
  for (const Change& change :
       {Change{{}, holder}, {node("a"), holder}, {holder, holder}, {holder, {}}, {node("b"), {}}})
    keys_for(ipam, change);
  EXPECT_EQ(of_pool("cidrset_cidrs_allocations_total"), allocations + 2);
  EXPECT_EQ(of_pool("cidrset_cidrs_releases_total"), releases + 1);
}

TEST(ServiceCidrs, AreHeldUnlessOneThatStaysHasTheirAddresses) {
  using types::networking_v1::IPAddress;
  const auto cidr = [](std::string_view name, std::string_view range) {
    return Object::make(types::networking_v1::ServiceCIDR::resource(), "", name)
        .with({"metadata", "finalizers"}, yaml("[networking.k8s.io/service-cidr-finalizer]"))
        .with({"spec", "cidrs"}, Value::array({range}));
  };
  const auto deleted = [](const Object& object) {
    return object.with({"metadata", "deletionTimestamp"}, "2025-02-01T00:00:00Z");
  };
  const Object address =
      Object::make(IPAddress::resource(), "", "10.96.0.255")
          .with_label("ipaddress.kubernetes.io/managed-by", "ipallocator.k8s.io");
  const auto summary = [&](const Object& other, std::string_view time = "00:00:10") {
    return summary_of(plan_of(service_cidr_controller(),
                              {deleted(cidr("old", "10.96.0.0/20")), other, address}, time));
  };
  EXPECT_EQ(summary(cidr("new", "10.96.0.0/23")), "read new, read , edit old");
  EXPECT_EQ(summary(cidr("new", "10.96.0.0/23"), "00:00:09"), "");
  EXPECT_EQ(summary(cidr("broadcast", "10.96.0.0/24")), "status old");
  EXPECT_EQ(summary(deleted(cidr("twin", "10.96.0.0/20"))), "status old");
  EXPECT_EQ(summary(cidr("malformed", "ten")), "status old");
  EXPECT_EQ(event_reasons(plan_of(service_cidr_controller(), {cidr("malformed", "ten")})),
            "InvalidCIDR");
}

}  // namespace
}  // namespace keelson::controller_manager::nodes
