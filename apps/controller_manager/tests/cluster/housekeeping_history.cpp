// The histories of disruption budgets, Pod garbage collection, service accounts and the root CA.

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/base/file.h"
#include "keelson/testing/wait.h"
#include "keelson/types/policy_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/batch_history.h"

namespace keelson::controller_manager::test {
namespace {

using types::policy_v1::PodDisruptionBudget;

Object bare_pod(std::string_view ns, std::string_view name, std::string_view patch = "{}") {
  return patched(Object::make(resources::pods(), ns, name)
                     .with({"spec", "containers"}, yaml("[{name: main, image: main}]")),
                 patch);
}

class Budgets final : public History {
 public:
  // kube-controller-manager would notice a later CRD only after half a minute.
  explicit Budgets(Stage stage) : History(std::move(stage)) {
    cluster().plane().request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                              yaml(R"(
        {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
         metadata: {name: pools.example.com},
         spec: {group: example.com, scope: Namespaced, names: {plural: pools, kind: Pool},
                versions: [{name: v1, served: true, storage: true,
                  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
                  subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}]}})"));
    EXPECT_TRUE(testing::eventually(
        [&] { return cluster().plane().request("GET", "/apis/example.com/v1/pools").ok(); }));
  }

  std::vector<std::string> controllers() const override { return {"disruption"}; }
  std::vector<Resource> resources() const override { return {PodDisruptionBudget::resource()}; }

  void play(int round) override {
    if (round == 0) return begin();
    const char* field = one_of({"minAvailable", "maxUnavailable"});
    const Value amount = yaml(one_of({"1", "2", "34%", "100%"}));
    if (round % 2 == 0) {
      cluster().patch(
          budget("web"),
          yaml("{spec: {minAvailable: null, maxUnavailable: null}}").with({"spec", field}, amount));
    } else {
      const Object pod = pods_of("web").at(0);
      const Value eviction = yaml("{apiVersion: policy/v1, kind: Eviction}");
      evictions_.push_back(
          cluster().post(pod, "eviction", eviction.with({"metadata", "name"}, pod.name())));
    }
    // A disruption that was announced long ago, and never came.
    cluster().patch(bare_pod(ns(), "bare"), yaml(R"({status: {conditions: [
        {type: Ready, status: "True"}, {type: DisruptionTarget, status: "True", reason: Preempted,
         message: soon, lastTransitionTime: "2025-01-01T00:00:00Z"}]}})"),
                    "status");
  }

  Facts facts() const override {
    Facts facts{"evictions " + to_json(Value::array(evictions_))};
    for (const Object& each : all("PodDisruptionBudget")) {
      const Value& condition = each["status"]["conditions"][0];
      // A failure leaves the counts as the last run that did not fail wrote them.
      const bool has_failed = condition["reason"] == "SyncFailed";
      facts.insert(
          fmt::format("{} {}", each.name(),
                      to_json(has_failed ? condition["message"] : without_times(each["status"]))));
    }
    for (const Object& pod : pods_of("bare"))
      facts.insert(to_json(without_times(pod["status"]["conditions"])));
    return facts;
  }

  std::string awaited() const override {
    for (const Object& each : all("PodDisruptionBudget")) {
      const auto status = PodDisruptionBudget(each).status();
      const bool is_current =
          each.name() == "unscalable"
              ? status.conditions()[0].reason() == "SyncFailed"
              : status.observed_generation() == each.metadata()["generation"].as_integer() &&
                    status.disrupted_pods().size() == 0 &&
                    status.current_healthy() ==
                        std::ranges::count_if(pods_of(each.name()), is_serving);
      if (!is_current) return fmt::format("the status of {}", each.name());
    }
    const std::vector<Object> bare = pods_of("bare");
    const bool is_marked =
        !bare.empty() && bare[0]["status"]["conditions"][1]["reason"] == "Preempted";
    return is_marked ? "the end of a DisruptionTarget" : "";
  }

 private:
  // Each selects the Pods whose label "app" is its own name.
  Object budget(std::string_view name, std::string_view spec = "{}") const {
    return Object::make(PodDisruptionBudget::resource(), ns(), name)
        .with({"spec"}, yaml(spec).with({"selector", "matchLabels", "app"}, name));
  }
  std::vector<Object> pods_of(std::string_view app) const {
    std::vector<Object> pods = all("Pod");
    std::erase_if(pods, [&](const Object& pod) { return pod.label("app") != app; });
    return pods;
  }
  Object stored(std::string_view path, std::string_view text) {
    return Object(cluster().plane().request("POST", std::string(path), yaml(text)).body);
  }

  void begin() {
    cluster().create(replica_set("{spec: {replicas: 3}}").with({"metadata", "namespace"}, ns()));
    const Object pool =
        stored(fmt::format("/apis/example.com/v1/namespaces/{}/pools", ns()),
               "{apiVersion: example.com/v1, kind: Pool, metadata: {name: p}, spec: {size: 3}}");
    const Object map = stored(fmt::format("/api/v1/namespaces/{}/configmaps", ns()),
                              "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}");
    cluster().create(bare_pod(ns(), "custom").with_label("app", "custom").controlled_by(pool));
    cluster().create(
        bare_pod(ns(), "unscalable").with_label("app", "unscalable").controlled_by(map));
    cluster().create(bare_pod(ns(), "bare").with_label("app", "bare"));
    cluster().create(budget("web", "{maxUnavailable: 1}"));
    cluster().create(budget("custom", "{minAvailable: 10%}"));
    cluster().create(budget("unscalable", "{maxUnavailable: 1}"));
    cluster().create(
        budget("bare", "{maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}"));
    cluster().create(budget("empty", "{minAvailable: 2}"));
  }

  std::vector<Value> evictions_;
};

class Housekeeping final : public History {
 public:
  // kube-controller-manager collects Pods when it starts, and then only every 20 s, so they are
  // stranded beforehand. Their namespace is one that the stand-in kubelet leaves alone.
  explicit Housekeeping(Stage stage) : History(std::move(stage)) {
    const auto send = [&](std::string_view method, const std::string& path, const Value& body) {
      const testing::ApiReply reply = cluster().plane().request(method, "/api/v1/" + path, body);
      EXPECT_TRUE(reply.ok()) << reply.body;
    };
    send("POST", "namespaces", Object::make(resources::namespaces(), "", stranded_).value());
    send("POST", "nodes",
         patched(Object::make(resources::nodes(), "", stranded_),
                 "{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}")
             .value());
    const std::string pods = fmt::format("namespaces/{}/pods", stranded_);
    for (const std::string_view name : {"held", "free", "unscheduled", "staying"}) {
      Object pod =
          bare_pod(stranded_, name, name == "free" ? "{}" : "{metadata: {finalizers: [a.b/c]}}");
      if (name != "unscheduled") pod = pod.with({"spec", "nodeName"}, stranded_);
      send("POST", pods, pod.value());
      if (name != "staying") send("DELETE", fmt::format("{}/{}", pods, name), {});
    }
  }

  std::vector<std::string> controllers() const override {
    return {"podgc", "serviceaccount", "root-ca-cert-publisher"};
  }
  std::vector<Resource> resources() const override {
    return {resources::config_maps(), resources::service_accounts()};
  }

  void play(int round) override {
    if (round == 0) return;
    const Object map = Object::make(resources::config_maps(), ns(), "kube-root-ca.crt");
    if (round % 2 == 0)
      cluster().remove(Object::make(resources::service_accounts(), ns(), "default"));
    if (round % 4 == 0) cluster().remove(map);
    if (round % 4 == 0) return;
    cluster().patch(map, yaml(one_of({"{data: {ca.crt: other}, metadata: {labels: {a: b}}}",
                                      "{data: {extra: x}}", "{metadata: {annotations: null}}"})));
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& pod : cluster().objects().all("Pod", stranded_)) {
      facts.insert(fmt::format("{} {} {}", pod.name(), to_json(without_times(pod["status"])),
                               to_json(pod.metadata()["deletionGracePeriodSeconds"])));
    }
    for (const Object& map : all("ConfigMap"))
      facts.insert(to_json(Value::array({map.name(), map.labels(), map.annotations()})));
    return facts;
  }

  std::string awaited() const override {
    for (const Object& pod : cluster().objects().all("Pod", stranded_)) {
      const bool is_forced =
          pod["status"]["phase"] == "Failed" && pod.metadata()["deletionGracePeriodSeconds"] == 0;
      if (pod.is_deleting() && !is_forced) return fmt::format("the end of the Pod {}", pod.name());
    }
    const auto map = cluster().objects().find("ConfigMap", ns(), "kube-root-ca.crt");
    if (!map || (*map)["data"] != Value::map({{"ca.crt", root_ca_}}) ||
        map->annotations().size() == 0)
      return "the root CA";
    return cluster().objects().find("ServiceAccount", ns(), "default") ? "" : "the default account";
  }

 private:
  std::string stranded_ = ns() + "-stranded";
  std::string root_ca_ = required(read_file(cluster().plane().authority_file()));
};

}  // namespace

std::unique_ptr<History> make_budgets(History::Stage stage) {
  return make_history<Budgets>(std::move(stage));
}

std::unique_ptr<History> make_housekeeping(History::Stage stage) {
  return make_history<Housekeeping>(std::move(stage));
}

}  // namespace keelson::controller_manager::test
