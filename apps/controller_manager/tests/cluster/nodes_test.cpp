// The differential test of the controllers for Nodes and address ranges.

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/async/threads.h"
#include "keelson/base/text.h"
#include "keelson/types/networking_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/history.h"

namespace keelson::controller_manager::test::nodes {
namespace {

using types::networking_v1::ServiceCIDR;

constexpr int kRounds = 7;

// The names of the Nodes whose kubelets run.
using Kubelets = std::set<std::string>;

Task<> renew_lease(Client client, std::string node) {
  const Object lease = Object::make(resources::leases(), "kube-node-lease", node);
  const std::string time = format_timestamp(std::chrono::system_clock::now(), 6);
  // The next renewal makes up for one that fails.
  static_cast<void>(
      co_await client.apply(resources::leases(), lease.with({"spec", "renewTime"}, time)));
}

// It has a thread of its own, since the test's loop stands still during each of the test's
// requests.
Task<> renew_leases(std::string kubeconfig, Published<Kubelets> kubelets) {
  const Client client = required(Client::make(required(ClusterConfig::load(kubeconfig))));
  while (true) {
    Scope renewals;
    const std::shared_ptr<const Kubelets> running = kubelets.latest();
    for (const std::string& node : *running) renewals.spawn(renew_lease(client, node));
    co_await sleep_for(1s);
    co_await renewals.join();
  }
}

// Four Nodes of the zone "a" and two of "b" fail one after another, and come back.
class Outage final : public History {
 public:
  // Every Node counts for the health of the cluster, so no other history's may be there. Nor may
  // those that this one has changed outlast it.
  explicit Outage(Stage stage) : History(std::move(stage)) { remove_all_nodes(); }
  ~Outage() override { remove_all_nodes(); }

  std::vector<std::string> controllers() const override {
    return {"nodelifecycle", "taint-eviction-controller", "nodeipam", "ttl",
            "service-cidr-controller"};
  }
  std::vector<std::string> flags() const override {
    return {"--node-monitor-period=200ms",    "--node-monitor-grace-period=4s",
            "--node-startup-grace-period=4s", "--node-eviction-rate=5",
            "--allocate-node-cidrs=true",     "--cluster-cidr=10.8.0.0/16,fd00:8::/56",
            "--node-cidr-mask-size-ipv4=25",  "--service-cluster-ip-range=10.8.1.0/24"};
  }
  std::vector<Resource> resources() const override {
    return {ServiceCIDR::resource(), resources::services()};
  }

  void play(int round) override {
    round_ = round;
    if (round == 0) return begin();
    if (round == 1) {
      set_kubelet("a1", false);
      report("a2", "False");
      cluster().remove(node("gone"));
      cluster().create(node("mute")
                           .with_label("topology.kubernetes.io/zone", "a")
                           .with_label("node.kubernetes.io/exclude-disruption", ""));
      cluster().patch(node("b1"), yaml(R"({spec: {unschedulable: true, taints: [
          {key: drain, value: now, effect: NoExecute}]}})"));
      report("a4", "True",
             one_of({"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}));
      const Value spec = yaml("{ports: [{port: 80}]}").with("clusterIP", prefix() + ".200");
      cluster().create(service().with({"spec"}, spec));
      for (const char* name : {"held", "covered"}) cluster().remove(service_cidr(name));
    } else if (round == 2) {
      cluster().patch(node("b1"), yaml("{spec: {unschedulable: null, taints: null}}"));
    } else if (round == 3) {
      // The zone "a" is then unhealthy. Had a Node's failure made it so, the original might be
      // quick enough to taint that one.
      cluster().patch(node("mute"),
                      yaml("{metadata: {labels: {node.kubernetes.io/exclude-disruption: null}}}"));
      set_kubelet("a1", true);
      report("a1", "False");
    } else if (round == 4) {
      // The time that b2 takes shows that a3 is not going to be tainted.
      report("a3", "False");
      report("b1", "False");
      set_kubelet("b2", false);
    } else if (round == 5) {
      report("a4", "False");
    } else {
      set_kubelet("b2", true);
      for (const char* name : {"a1", "a2", "a3", "a4", "b1", "b2"}) report(name, "True");
      cluster().remove(service());
    }
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& each : cluster().objects().all("Node")) {
      facts.insert(fmt::format("{} {} {}", each.name(), to_json(each.labels()),
                               to_json(each.annotations())));
      add_ranges(each, facts);
      for (const Value& list : {each["spec"]["taints"], each["status"]["conditions"]}) {
        for (const Value& item : list.items())
          facts.insert(fmt::format("{} {}", each.name(), timeless(item)));
      }
    }
    for (const Object& pod : all("Pod"))
      facts.insert(fmt::format("{} {}", pod.name(), timeless(pod["status"]["conditions"][0])));
    for (const Observation& seen : cluster().observations()) {
      if (seen.object.kind() != "Pod" || seen.object.ns() != ns()) continue;
      for (const Value& condition : seen.object["status"]["conditions"].items()) {
        if (condition["type"] == "DisruptionTarget")
          facts.insert(fmt::format("{} had {}", seen.object.name(), timeless(condition)));
      }
    }
    add_service_cidrs(facts);
    add_shared_events(facts);
    return facts;
  }

  std::string awaited() const override {
    // In each round, the Nodes that are tainted NoExecute, and the Pods that are left.
    constexpr auto kExpected = std::to_array<std::string_view>({
        "/ brief default forever patient stranger",
        "a1 a2 b1 mute / default forever patient",
        "a1 a2 mute / default forever patient",
        "a1 a2 mute / default forever patient",
        "a1 a2 b1 b2 mute / default forever patient",
        "/ default forever patient",
        "mute / default forever patient",
    });
    std::vector<std::string> words;
    for (const Object& each : cluster().objects().all("Node")) {
      if (!each["spec"].contains("podCIDR") || each.annotations().size() == 0)
        return "a Node's range and TTL";
      if (to_json(each["spec"]["taints"]).contains("NoExecute"))
        words.emplace_back(split(each.name(), '-').back());
    }
    words.emplace_back("/");
    for (const Object& pod : all("Pod")) words.emplace_back(pod.name());
    if (const std::string found = join(words, " "); found != kExpected.at(round_))
      return fmt::format("{}, and not {}", kExpected.at(round_), found);
    // Otherwise its ten seconds could end while the programs change places.
    if (round_ == 2 && cluster().objects().find("ServiceCIDR", "", named("covered")))
      return "the end of the ServiceCIDR that another covers";
    const auto held = cluster().objects().find("ServiceCIDR", "", named("held"));
    if (round_ == kRounds - 1) return held ? "the end of the ServiceCIDR" : "";
    const bool is_right =
        held && (*held)["status"]["conditions"][0]["status"] == (round_ == 0 ? "True" : "False");
    return is_right ? "" : "the status of the ServiceCIDR";
  }

 private:
  static std::string timeless(Value item) {
    for (const char* field : {"timeAdded", "lastHeartbeatTime", "lastTransitionTime"}) {
      if (!item[field].is_null()) item = item.with(field, "some time");
    }
    return to_json(item);
  }

  std::string named(std::string_view name) const { return fmt::format("{}-{}", ns(), name); }
  Object node(std::string_view name) const {
    return Object::make(resources::nodes(), "", named(name));
  }
  Object service_cidr(std::string_view name) const {
    return Object::make(ServiceCIDR::resource(), "", named(name));
  }
  // Each attempt has a range of its own, since one that fails leaves its ServiceCIDRs behind.
  std::string prefix() const {
    return fmt::format("172.20.{}", parse_integer(split(ns(), '-').back()).value() % 256);
  }
  Object service() const { return Object::make(resources::services(), ns(), "web"); }

  void remove_all_nodes() {
    EXPECT_TRUE(cluster().plane().request("DELETE", "/api/v1/nodes").ok());
  }

  void set_kubelet(std::string_view name, bool runs) {
    Kubelets running = *kubelets_.latest();
    running.erase(named(name));
    if (runs) running.insert(named(name));
    kubelets_.publish(std::move(running));
  }

  void report(std::string_view name, std::string_view ready, std::string_view trouble = {}) {
    const std::string time = format_timestamp(std::chrono::system_clock::now());
    const auto condition = [&](std::string_view type, std::string_view status) {
      return Value::map({{"type", type},
                         {"status", status},
                         {"reason", "Kubelet"},
                         {"lastHeartbeatTime", time},
                         {"lastTransitionTime", time}});
    };
    const Value conditions = Value::array(
        {condition("Ready", ready),
         trouble.empty() ? condition("MemoryPressure", "False") : condition(trouble, "True")});
    cluster().patch(node(name), Value().with({"status", "conditions"}, conditions), "status");
  }

  void add_pod(std::string_view name, std::string_view on, std::string_view tolerations) {
    cluster().create(Object::make(resources::pods(), ns(), name)
                         .with({"spec"}, yaml("{containers: [{name: main, image: main}]}")
                                             .with("nodeName", named(on))
                                             .with("tolerations", yaml(tolerations))));
  }

  void begin() {
    for (const std::string_view name : {"a1", "a2", "a3", "a4", "b1", "b2", "gone"}) {
      const char* zone =
          one_of({"topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"});
      set_kubelet(name, true);
      const Object made = node(name)
                              .with_label(zone, name.substr(0, 1))
                              .with_label("kubernetes.io/os", "linux")
                              .with_label("kubernetes.io/arch", "arm64")
                              .with_label("beta.kubernetes.io/arch", one_of({"arm64", "amd64"}));
      cluster().create(made);
      report(name, "True");
    }
    add_pod("brief", "a1", "[{operator: Exists, effect: NoExecute, tolerationSeconds: 1}]");
    add_pod("default", "a1", "[]");
    add_pod("forever", "a1", "[{operator: Exists}]");
    add_pod("stranger", "b1", "[{key: drain, value: later}]");
    add_pod("patient", "b1",
            "[{key: drain, value: now, effect: NoExecute, tolerationSeconds: 900}]");

    const auto add_cidr = [&](std::string_view name, std::string_view range) {
      cluster().create(
          service_cidr(name).with({"spec", "cidrs"}, Value::array({prefix().append(range)})));
    };
    add_cidr("held", ".0/24");
    add_cidr("covered", ".0/25");
  }

  // The original skips blocks when it races with its own cache, so only the first Node's are known.
  void add_ranges(const Object& node, Facts& facts) const {
    for (const Value& range : node["spec"]["podCIDRs"].items()) {
      const std::string_view text = range.as_string();
      const auto holders =
          std::ranges::count_if(cluster().objects().all("Node"), [&](const Object& other) {
            return std::ranges::count(other["spec"]["podCIDRs"].items(), range) > 0;
          });
      facts.insert(fmt::format("{} has {}*{}, which {} hold and {} the Services'", node.name(),
                               text.substr(0, 5), text.substr(text.find('/')), holders,
                               text.starts_with("10.8.1.") ? "is" : "is not"));
    }
    if (node.name() == kWorkerNode) facts.insert(to_json(node["spec"]["podCIDRs"]));
  }

  void add_service_cidrs(Facts& facts) const {
    for (const Object& cidr : cluster().objects().all("ServiceCIDR")) {
      if (cidr.name() != "kubernetes" && !cidr.name().starts_with(named(""))) continue;
      facts.insert(fmt::format("{} {} {}", cidr.name(), to_json(cidr.metadata()["finalizers"]),
                               timeless(cidr["status"]["conditions"][0])));
    }
  }

  // At its start, the original lifts every NoExecute taint for a moment, and so calls evictions
  // off. It fails to assign a range when it races with its own cache. EvictionStopped is keelson's.
  void add_shared_events(Facts& facts) const {
    for (const Object& event : cluster().objects().all("Event")) {
      const Value& about = event["involvedObject"];
      const std::string_view name = about["name"].as_string();
      const std::string_view message = event["message"].as_string();
      if (event.ns() != ns() && !name.starts_with(named(""))) continue;
      if (event["reason"] == "EvictionStopped" || event["reason"] == "CIDRAssignmentFailed" ||
          (message.starts_with("Cancelling") && name != "patient"))
        continue;
      facts.insert(fmt::format("{} from {} on {}: {}: {}", event["type"].as_string(),
                               event["source"]["component"].as_string(), name,
                               event["reason"].as_string(), message));
    }
  }

  int round_ = 0;
  Published<Kubelets> kubelets_{Kubelets{std::string(kWorkerNode)}};
  LoopThread renewing_{renew_leases, std::string(cluster().plane().kubeconfig()), kubelets_};
};

TEST(Differential, NodesAndAddressRanges) { expect_agreement({make_history<Outage>}, kRounds); }

}  // namespace
}  // namespace keelson::controller_manager::test::nodes
