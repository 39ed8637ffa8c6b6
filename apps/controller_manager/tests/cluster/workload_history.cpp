#include "apps/controller_manager/tests/cluster/workload_history.h"

#include <gtest/gtest.h>

#include "keelson/types/apps_v1.h"
#include "keelson/value/json.h"

namespace keelson::controller_manager::test {
namespace {

// Go escapes these in JSON, and so in the bytes of a ControllerRevision.
Value containers_with(std::string_view image) {
  return Value::array({Value::map({{"name", "main"},
                                   {"image", image},
                                   {"args", Value::array({"<a> && \xE2\x80\xA8 \xC3\xA9"})}})});
}

// A program that read or wrote any of these differently from Go would make a revision of its own.
constexpr std::string_view kElaborateTemplate = R"({
  metadata: {annotations: {text: "\b\f\x01\x7f\u2029/\U0001F600", empty: ""}},
  spec: {
    terminationGracePeriodSeconds: 3, automountServiceAccountToken: false, nodeName: "",
    securityContext: {runAsUser: 0, supplementalGroups: [0, 2147483647], seLinuxOptions: {}},
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway,
                                 labelSelector: {}}],
    initContainers: [{
      name: sidecar, image: sidecar, restartPolicy: Always, ports: [{name: web, containerPort: 80}],
      resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {memory: 1e6}},
      env: [{name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
            {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}],
      readinessProbe: {httpGet: {port: web}}, livenessProbe: {tcpSocket: {port: 80}},
      startupProbe: {grpc: {port: 81}}, lifecycle: {preStop: {sleep: {seconds: 0}}}}],
    volumes: [
      {name: scratch, emptyDir: {}}, {name: settings, configMap: {name: settings, optional: false}},
      {name: nothing, projected: {}}, {name: host, hostPath: {path: /tmp}},
      {name: own, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce],
          storageClassName: "", resources: {requests: {storage: 1G}}}}}}]}})";

class ReplicationControllers final : public WorkloadHistory {
 public:
  explicit ReplicationControllers(Stage stage)
      : WorkloadHistory(std::move(stage), types::core_v1::ReplicationController::resource()) {}

  std::vector<std::string> controllers() const override { return {"replicationcontroller"}; }

 private:
  void begin() override { create("legacy", "{replicas: 2, selector: null}"); }

  void edit(const Object& set) override {
    const std::vector<Object> pods = cluster().objects().controlled_by(set, "Pod");
    if (below(2) == 0 || pods.empty()) {
      patch(set, fmt::format("{{spec: {{replicas: {}}}}}", below(4)));
    } else {
      patch(pods.front(), "{metadata: {labels: {app: debugged}}}");
    }
  }

  void add_facts(const Object& set, Facts& facts) const override {
    facts.insert(fmt::format("{} among {} Pods", to_json(set["status"]), all("Pod").size()));
    for (const Object& pod : all("Pod")) facts.insert(describe(pod));
  }
};

}  // namespace

std::vector<Resource> WorkloadHistory::resources() const {
  return {resource_, types::apps_v1::ControllerRevision::resource(),
          types::core_v1::PersistentVolumeClaim::resource()};
}

void WorkloadHistory::play(int round) {
  round_ = round;
  if (round == 0) return begin();
  edit_others();
  for (const Object& workload : all(resource_.kind)) edit(workload);
}

Facts WorkloadHistory::facts() const {
  Facts facts;
  for (const Object& workload : all(resource_.kind)) add_facts(workload, facts);
  // Later ones depend on which steps a program happens to take together.
  if (round_ == 0) add_events(facts);
  return facts;
}

std::string WorkloadHistory::awaited() const {
  if (all(resource_.kind).empty()) return "the first " + resource_.kind;
  for (const Object& workload : all(resource_.kind)) {
    if (workload["status"]["observedGeneration"] != workload.metadata()["generation"]) {
      return fmt::format("the status of {}", workload.name());
    }
  }
  return {};
}

void WorkloadHistory::create(std::string_view name, std::string_view spec,
                             std::string_view pod_template) {
  const Object plain = Object::make(resource_, ns(), name)
                           .with_annotation("kubernetes.io/change-cause", "created")
                           .with({"spec", "template"}, yaml(pod_template))
                           .with({"spec", "selector", "matchLabels", "app"}, name)
                           .with({"spec", "template", "metadata", "labels", "app"}, name)
                           .with({"spec", "template", "spec", "containers"}, containers_with("v1"));
  EXPECT_TRUE(cluster().create(patched(plain, fmt::format("{{spec: {}}}", spec))));
}

void WorkloadHistory::create_elaborate(std::string_view name, std::string_view spec) {
  create(name, spec, kElaborateTemplate);
}

void WorkloadHistory::set_image(const Object& workload, std::string_view image) {
  cluster().patch(workload,
                  Value()
                      .with({"metadata", "annotations", "kubernetes.io/change-cause"}, image)
                      .with({"spec", "template", "spec", "containers"}, containers_with(image)));
}

void WorkloadHistory::delete_pod(const Object& pod) {
  deleted_by_users_.emplace(pod.uid());
  cluster().remove(pod);
}

bool WorkloadHistory::takes_down_pod(const Change& change) const {
  return change.latest().kind() == "Pod" && change.before && is_serving(*change.before) &&
         (!change.after || change.after->is_deleting()) &&
         !deleted_by_users_.contains(change.before->uid());
}

std::string WorkloadHistory::describe(const Object& object) {
  Value labels = object.labels();
  for (const char* hash : {"pod-template-hash", "controller-revision-hash"}) {
    if (labels.contains(hash)) labels = labels.with(hash, "*");
  }
  std::string owners;
  for (const Value& owner : object.metadata()["ownerReferences"].items()) {
    owners += to_json(owner.without("uid").without("name"));
  }
  return fmt::format("{} {} {} {} {}", object.kind(), to_json(labels), owners,
                     to_json(object["spec"]), is_serving(object) ? "serving" : "");
}

void WorkloadHistory::add_revisions(const Object& workload, Facts& facts) const {
  for (const Object& revision : cluster().objects().controlled_by(workload, "ControllerRevision")) {
    facts.insert(fmt::format("{} revision {} with {} labels: {} {}", workload.name(),
                             revision["revision"].as_integer(), revision.labels().size(),
                             to_json(revision.annotations()), to_json(revision["data"])));
  }
}

std::unique_ptr<History> make_replication_controllers(History::Stage stage) {
  return make_history<ReplicationControllers>(std::move(stage));
}

TEST(Differential, Workloads) {
  expect_agreement(
      {make_deployments, make_stateful_sets, make_daemon_sets, make_replication_controllers}, 8);
}

}  // namespace keelson::controller_manager::test
