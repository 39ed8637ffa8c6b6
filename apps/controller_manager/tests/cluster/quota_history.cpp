#include <gtest/gtest.h>

#include "keelson/api/quantity.h"
#include "keelson/types/core_v1.h"
#include "keelson/types/resource_v1.h"

#include "apps/controller_manager/tests/cluster/limit_histories.h"

namespace keelson::controller_manager::test::limits {
namespace {

using types::core_v1::PersistentVolumeClaim;
using types::core_v1::ResourceQuota;
using types::resource_v1::ResourceClaim;

constexpr std::string_view kEveryLimit = R"({hard: {
    pods: 99, count/pods: 99, cpu: 99, requests.memory: 99Gi, limits.cpu: 99, limits.memory: 99Gi,
    ephemeral-storage: 99Gi, limits.ephemeral-storage: 99Gi, hugepages-2Mi: 1Gi,
    requests.hugepages-2Mi: 1Gi, requests.example.com/gpu: 99, limits.example.com/gpu: 99,
    services: 99, services.nodeports: 99, services.loadbalancers: 99, count/services: 99,
    persistentvolumeclaims: 99, requests.storage: 99Gi, count/persistentvolumeclaims: 99,
    gold.storageclass.storage.k8s.io/requests.storage: 99Gi,
    gold.storageclass.storage.k8s.io/persistentvolumeclaims: 99,
    gpu.deviceclass.resource.k8s.io/devices: 99, fpga.deviceclass.resource.k8s.io/devices: 99,
    count/resourceclaims.resource.k8s.io: 99, configmaps: 99, secrets: 99, resourcequotas: 99,
    replicationcontrollers: 99, count/herds.limits.example.com: 99, count/deployments.apps: 99,
    count/events: 99, count/nodes: 99, count/ghosts.example.com: 99}})";

class Quotas final : public History {
 public:
  explicit Quotas(Stage stage) : History(std::move(stage)) {
    install_herds(cluster());
    cluster().plane().request("POST", "/apis/node.k8s.io/v1/runtimeclasses", yaml(R"(
        {metadata: {name: heavy}, handler: heavy, overhead: {podFixed: {cpu: 7m, memory: 1Mi}}})"));
  }

  std::vector<std::string> controllers() const override { return {"resourcequota"}; }
  // The original takes back the charge for a failed creation only this often.
  std::vector<std::string> flags() const override { return {"--resource-quota-sync-period=2s"}; }
  std::vector<Resource> resources() const override {
    return {ResourceQuota::resource(), PersistentVolumeClaim::resource(), ResourceClaim::resource(),
            resources::services(),     resources::config_maps(),          herds()};
  }

  void play(int round) override {
    if (round == 0) {
      create_pods();
      create_others();
      create_scoped_quotas();
    } else if (round == 1) {
      change_statuses();
    } else {
      cluster().remove(named(resources::pods(), one_of({"plain", "phases", "timed"})));
      cluster().remove(named(resources::services(), one_of({"ports", "balancer"})));
      cluster().patch(named(ResourceQuota::resource(), "all-0"),
                      yaml("{spec: {hard: {pods: 50, cpu: null, count/jobs.batch: 3}}}"));
      // In the last round these fail, but only after they have been charged for.
      cluster().create(named(resources::config_maps(), "again"));
      cluster().create(named(herds(), "again"));
    }
    // A new one shows a count that owes nothing to admission.
    create(ResourceQuota::resource(), fmt::format("all-{}", round), kEveryLimit);
  }

  // The original's choice between "1Mi" and "1048576" depends on the order of a map.
  Facts facts() const override {
    Facts facts;
    for (const Object& quota : all("ResourceQuota")) {
      for (const Member& used : quota["status"]["used"].members()) {
        facts.insert(fmt::format("{} {} {}", quota.name(), used.name(),
                                 required(Quantity::parse(used.value.as_string())).to_real()));
      }
    }
    return facts;
  }

  std::string awaited() const override {
    for (const Object& quota : all("ResourceQuota")) {
      const Value& status = quota["status"];
      const Value& maps = status["used"]["configmaps"];
      if (status["hard"] != quota["spec"]["hard"] || status["used"].size() == 0 ||
          (!maps.is_null() && maps != std::to_string(all("ConfigMap").size()))) {
        return fmt::format("the status of {}", quota.name());
      }
    }
    return {};
  }

 private:
  Object named(const Resource& resource, std::string_view name) const {
    return Object::make(resource, ns(), name);
  }
  void create(const Resource& resource, std::string_view name, std::string_view spec) {
    EXPECT_TRUE(cluster().create(named(resource, name).with({"spec"}, yaml(spec)))) << name;
  }

  void create_pods() {
    const auto pod = [&](std::string_view name, std::string_view resources, std::string_view more) {
      create(resources::pods(), name,
             fmt::format("{{containers: [{{name: a, image: a, resources: {}}}], {}}}", resources,
                         more));
    };
    pod("plain", fmt::format("{{limits: {{cpu: {}m, memory: 1000k}}}}", 100 + below(900)),
        "runtimeClassName: heavy");
    pod("phases", "{requests: {cpu: 100m, memory: 9Mi}}",
        R"(runtimeClassName: heavy, initContainers: [
        {name: b, image: b, restartPolicy: Always, resources: {limits: {cpu: 200m, memory: 2Mi}}},
        {name: c, image: c, resources: {limits: {cpu: 500m, ephemeral-storage: 1Gi}}}])");
    pod("level", "{requests: {cpu: 100m}}",
        "resources: {requests: {cpu: 2}, limits: {cpu: 3, memory: 1Gi}}");
    pod("devices", "{limits: {memory: 1Mi, hugepages-2Mi: 4Mi, example.com/gpu: 2}}",
        "priorityClassName: system-cluster-critical");
    pod("timed", "{}", "activeDeadlineSeconds: 999");
    pod("near", "{}",
        R"(affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
        {weight: 1, podAffinityTerm: {topologyKey: zone, namespaceSelector: {}}}]}})");
    pod("local", "{}", R"(affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        {topologyKey: zone}]}})");
    for (const char* name : {"shrinking", "infeasible", "done"})
      pod(name, "{limits: {cpu: 1}}", "restartPolicy: Never");
  }

  void create_others() {
    constexpr std::string_view kPorts = "ports: [{name: a, port: 1}, {name: b, port: 2}]";
    create(resources::services(), "ports", fmt::format("{{type: NodePort, {}}}", kPorts));
    create(resources::services(), "balancer", fmt::format("{{type: LoadBalancer, {}}}", kPorts));
    create(resources::services(), "direct",
           fmt::format("{{type: LoadBalancer, allocateLoadBalancerNodePorts: false, {}}}", kPorts));
    const auto claim = [&](std::string_view name, std::string_view size, std::string_view more) {
      create(PersistentVolumeClaim::resource(), name,
             fmt::format(
                 "{{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {}}}}}, {}}}",
                 size, more));
    };
    claim("gold", "1Gi", "storageClassName: gold, volumeAttributesClassName: fast");
    claim("fraction", "1500m", "storageClassName: tin");
    create(ResourceClaim::resource(), "devices", R"({devices: {requests: [
        {name: a, exactly: {deviceClassName: gpu, count: 2}},
        {name: b, firstAvailable: [{name: c, deviceClassName: gpu, count: 3},
                                   {name: d, deviceClassName: gpu},
                                   {name: e, deviceClassName: fpga, allocationMode: All}]}]}})");
    create(herds(), "first", "{size: 1}");
  }

  void create_scoped_quotas() {
    int number = 0;
    const auto quota = [&](std::string_view limit, const std::string& scopes) {
      create(ResourceQuota::resource(), fmt::format("scoped-{}", ++number),
             fmt::format("{{hard: {{{}: 99G}}, {}}}", limit, scopes));
    };
    for (const char* scopes : {"Terminating", "NotTerminating, BestEffort", "NotBestEffort",
                               "CrossNamespacePodAffinity", "PriorityClass"}) {
      quota("pods", fmt::format("scopes: [{}]", scopes));
    }
    for (const char* test : {"In, values: [system-cluster-critical, fast]",
                             "NotIn, values: [system-cluster-critical, fast]", "DoesNotExist"}) {
      for (const auto& [limit, scope] : {std::pair("pods", "PriorityClass"),
                                         std::pair("requests.storage", "VolumeAttributesClass")}) {
        quota(fmt::format("count/configmaps: 99, {}", limit),
              fmt::format("scopeSelector: {{matchExpressions: [{{scopeName: {}, operator: {}}}]}}",
                          scope, test));
      }
    }
  }

  void change_statuses() {
    const auto report = [&](const Resource& resource, std::string_view name,
                            std::string_view status) {
      EXPECT_TRUE(
          cluster().patch(named(resource, name), Value().with("status", yaml(status)), "status"));
    };
    report(resources::pods(), "shrinking", R"({containerStatuses: [{name: a,
        allocatedResources: {cpu: 3}, resources: {requests: {cpu: 2}, limits: {cpu: 4}}}]})");
    report(resources::pods(), "infeasible", R"({
        conditions: [{type: PodResizePending, status: "True", reason: Infeasible}],
        containerStatuses: [{name: a, resources: {requests: {cpu: 30m}, limits: {cpu: 60m}}}]})");
    report(resources::pods(), "done", "{phase: Succeeded}");
    cluster().patch(named(resources::services(), "direct"),
                    yaml("{spec: {type: ClusterIP, allocateLoadBalancerNodePorts: null}}"));
  }
};

}  // namespace

std::unique_ptr<History> make_quotas(History::Stage stage) {
  return make_history<Quotas>(std::move(stage));
}

}  // namespace keelson::controller_manager::test::limits
