#include <gtest/gtest.h>

#include <array>

#include "keelson/types/apps_v1.h"
#include "keelson/types/autoscaling_v2.h"
#include "keelson/types/core_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/batch_history.h"
#include "apps/controller_manager/tests/cluster/limit_histories.h"
#include "apps/controller_manager/tests/cluster/metrics_server.h"

namespace keelson::controller_manager::test::limits {
namespace {

using types::autoscaling_v2::HorizontalPodAutoscaler;

// A target has two Pods, whatever its size, so that the metrics alone decide where it comes to
// rest.
struct Scaled {
  std::string_view name;
  const Resource* resource;
  std::string_view spec;
  // After the rounds 1 to 3: a high load, a low one, and metrics that are missing or malformed.
  std::array<int, 3> sizes;
};

std::vector<Scaled> scaled_targets() {
  return {
      {"cpu",
       &types::apps_v1::Deployment::resource(),
       R"({metrics: [{type: Resource,
          resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]})",
       {5, 1, 3}},
      {"memory",
       &herds(),
       R"({metrics: [{type: ContainerResource, containerResource: {
          name: memory, container: main, target: {type: AverageValue, averageValue: 100Mi}}}]})",
       {3, 3, 3}},
      {"pods",
       &types::apps_v1::StatefulSet::resource(),
       R"({metrics: [{type: Pods, pods: {
          metric: {name: requests, selector: {matchLabels: {verb: get}}},
          target: {type: AverageValue, averageValue: 10}}}],
          behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 1}]},
                     scaleDown: {selectPolicy: Disabled}}})",
       {5, 5, 5}},
      {"object",
       &types::core_v1::ReplicationController::resource(),
       R"({maxReplicas: 4, metrics: [
          {type: Object, object: {describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress,
           name: main}, metric: {name: hits}, target: {type: Value, value: 100}}},
          {type: Object, object: {describedObject: {apiVersion: v1, kind: Namespace, name: other},
           metric: {name: jobs}, target: {type: AverageValue, averageValue: 1k}}}]})",
       {4, 2, 2}},
      {"external",
       &herds(),
       R"({minReplicas: 2, metrics: [{type: External, external: {
          metric: {name: Queue, selector: {matchLabels: {a: b},
                   matchExpressions: [{key: c, operator: In, values: [d, e]}]}},
          target: {type: AverageValue, averageValue: 10}}}]})",
       {3, 2, 2}},
      {"unknown",
       &herds(),
       R"({metrics: [{type: External, external: {metric: {name: nothing},
          target: {type: Value, value: 1}}}]})",
       {2, 2, 2}},
  };
}

class Autoscalers final : public History {
 public:
  explicit Autoscalers(Stage stage) : History(std::move(stage)), metrics_(&cluster().plane()) {
    install_herds(cluster());
  }

  std::vector<std::string> controllers() const override { return {"horizontalpodautoscaling"}; }
  std::vector<std::string> flags() const override {
    return {"--horizontal-pod-autoscaler-sync-period=1s",
            "--horizontal-pod-autoscaler-downscale-stabilization=1s"};
  }
  std::vector<Resource> resources() const override {
    std::vector<Resource> all = {HorizontalPodAutoscaler::resource()};
    for (const Scaled& each : scaled_targets()) all.push_back(*each.resource);
    return all;
  }

  void play(int round) override {
    round_ = round;
    if (round > 0) publish_metrics();
    for (const Scaled& each : scaled_targets()) {
      if (round == 0) create_target(each);
      if (round == 1) create_autoscaler(each.name, *each.resource, each.name, each.spec);
    }
    if (round == 1) create_idle_twin();
    if (round != 3) return;
    create_autoscaler("twin", herds(), "external", "{minReplicas: 2}");
    create_autoscaler("lost", herds(), "lost", "{}");
    for (const int size : {0, 20}) {
      const std::string name = fmt::format("size-{}", size);
      cluster().create(Object::make(herds(), ns(), name).with({"spec", "size"}, size));
      create_autoscaler(name, herds(), name, "{}");
    }
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& each : all("HorizontalPodAutoscaler")) {
      const Value status = without_times(each["status"]);
      facts.insert(fmt::format("{} {}", each.name(), to_json(status.without("conditions"))));
      for (const Value& condition : status["conditions"].items()) {
        // These quote a parser or a client, or list names in a random order.
        const bool varies = condition["reason"] == "FailedGetObjectMetric" ||
                            condition["reason"] == "FailedGetScale" ||
                            condition["reason"] == "AmbiguousSelector";
        facts.insert(fmt::format("{} {}", each.name(),
                                 to_json(varies ? condition.without("message") : condition)));
      }
    }
    add_events(facts);
    return facts;
  }

  std::string awaited() const override {
    for (const Object& each : all("HorizontalPodAutoscaler")) {
      const std::string_view reason = each["status"]["conditions"][0]["reason"].as_string();
      if (reason.empty() || reason == "SucceededRescale" || reason.ends_with("Stabilized"))
        return fmt::format("the status of {}", each.name());
    }
    for (const Scaled& each : round_ > 0 ? scaled_targets() : std::vector<Scaled>()) {
      const auto found = cluster().objects().find("HorizontalPodAutoscaler", ns(), each.name);
      const int size = each.sizes.at(round_ - 1);
      if (!found || (*found)["status"]["currentReplicas"] != size)
        return fmt::format("{} replicas of {}", size, each.name);
    }
    return {};
  }

 private:
  void create_target(const Scaled& scaled) {
    const Value labels = Value::map({{"app", scaled.name}});
    const Value pod_spec = yaml(R"({
        containers: [{name: main, image: main, resources: {requests: {cpu: 100m}}}],
        initContainers: [{name: setup, image: setup},
          {name: side, image: side, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]})");
    for (const int number : {0, 1}) {
      const Object pod =
          Object::make(resources::pods(), ns(), fmt::format("{}-{}", scaled.name, number));
      cluster().create(pod.with({"metadata", "labels"}, labels).with({"spec"}, pod_spec));
      cluster().patch(pod, yaml(R"({status: {startTime: "2025-01-01T00:00:00Z"}})"), "status");
    }
    const Object target = Object::make(*scaled.resource, ns(), scaled.name);
    if (*scaled.resource == herds()) {
      cluster().create(target.with({"spec", "size"}, 2)
                           .with({"status", "size"}, 2)
                           .with({"status", "selector"}, fmt::format("app={}", scaled.name)));
      return;
    }
    const bool has_plain_selector = scaled.resource->group.empty();
    cluster().create(target.with({"spec", "replicas"}, 2)
                         .with({"spec", "selector"},
                               has_plain_selector ? labels : Value::map({{"matchLabels", labels}}))
                         .with({"spec", "template", "metadata", "labels"}, labels)
                         .with({"spec", "template", "spec"}, pod_spec));
    cluster().patch(target, yaml("{status: {replicas: 2}}"), "status");
  }

  // It selects the Pods of "cpu", but has no replicas, so that one's autoscaler goes on.
  void create_idle_twin() {
    const Resource& deployments = types::apps_v1::Deployment::resource();
    cluster().create(Object::make(deployments, ns(), "idle").with({"spec"}, yaml(R"(
        {replicas: 0, selector: {matchLabels: {app: cpu}},
         template: {metadata: {labels: {app: cpu}}, spec: {containers: [{name: a, image: a}]}}})")));
    create_autoscaler("idle", deployments, "idle", "{}");
  }

  void create_autoscaler(std::string_view name, const Resource& resource, std::string_view target,
                         std::string_view spec) {
    const Value reference = Value::map(
        {{"apiVersion", resource.api_version()}, {"kind", resource.kind}, {"name", target}});
    cluster().create(Object::make(HorizontalPodAutoscaler::resource(), ns(), name)
                         .with({"spec"}, apply_merge_patch(yaml("{maxReplicas: 10}"), yaml(spec))
                                             .with("scaleTargetRef", reference)));
  }

  void publish_metrics() {
    const auto now_at = [&](std::array<std::string_view, 3> by_round) {
      return by_round.at(round_ - 1);
    };
    // For the first `count` of a target's Pods.
    const auto answer = [&](const std::string& request, std::string_view app, int count,
                            const Value& item) {
      std::vector<Value> items;
      for (int number = 0; number < count; ++number) {
        const std::string pod = fmt::format("{}-{}", app, number);
        items.push_back(item.with({"metadata", "name"}, pod)
                            .with({"describedObject", "name"}, pod)
                            .with("timestamp", "2025-01-01T00:00:00Z"));
      }
      metrics_.answer(request, Value::array(items));
    };
    const auto usage = [](std::string_view resource, std::string_view amount) {
      return yaml(fmt::format(R"({{window: 15s, containers: [{{name: main, usage: {{{0}: {1}}}}},
                                  {{name: side, usage: {{{0}: 10m}}}}]}})",
                              resource, amount));
    };
    const auto value = [](std::string_view amount) { return Value::map({{"value", amount}}); };
    const std::string prefix = fmt::format("/namespaces/{}/", ns());
    const std::string pods = "metrics.k8s.io/v1beta1" + prefix + "pods app=";
    const std::string custom = "custom.metrics.k8s.io/v1beta2" + prefix;
    answer(pods + "cpu", "cpu", round_ < 3 ? 2 : 1,
           usage("cpu", now_at({"239999999n", "30m", "290m"})));
    answer(pods + "memory", "memory", round_ < 3 ? 2 : 0,
           usage("memory", now_at({"150Mi", "100000k", "0"})));
    answer(custom + "pods/*/requests app=pods verb=get", "pods", 2,
           value(now_at({"25", "4500m", "1"})));
    answer(custom + "ingresses.networking.k8s.io/main/hits", "", 1,
           value(now_at({"300", "80", "many"})));
    answer(custom + "metrics/jobs", "", 1, value("7"));
    answer("external.metrics.k8s.io/v1beta1" + prefix + "queue a=b,c in (d,e)", "", 2,
           value(now_at({"15", "1", "1"})));
  }

  MetricsServer metrics_;
  int round_ = 0;
};

}  // namespace

std::unique_ptr<History> make_autoscalers(History::Stage stage) {
  return make_history<Autoscalers>(std::move(stage));
}

}  // namespace keelson::controller_manager::test::limits
