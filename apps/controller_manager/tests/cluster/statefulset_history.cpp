#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/workload_history.h"

namespace keelson::controller_manager::test {
namespace {

class StatefulSets final : public WorkloadHistory {
 public:
  explicit StatefulSets(Stage stage)
      : WorkloadHistory(std::move(stage), types::apps_v1::StatefulSet::resource()) {}

  std::vector<std::string> controllers() const override { return {"statefulset"}; }

  std::string violation(const Change& change, const Objects& after) const override {
    const Object& pod = change.latest();
    const auto set = pod.kind() == "Pod" ? after.controller_of(pod) : std::nullopt;
    if (!set) return {};
    const Value& spec = (*set)["spec"];
    const bool is_ordered = spec["podManagementPolicy"] == "OrderedReady";
    const std::int64_t first = spec["ordinals"]["start"].as_integer();
    const std::int64_t end = first + spec["replicas"].as_integer();
    const std::int64_t ordinal = parse_integer(split(pod.name(), '-').back()).value();
    const auto pod_at = [&](std::int64_t other) {
      return after.find("Pod", ns(), fmt::format("{}-{}", set->name(), other));
    };
    for (std::int64_t lower = first; !change.before && is_ordered && lower < ordinal; ++lower) {
      if (!pod_at(lower) || !is_serving(*pod_at(lower))) return "a lower Pod is not ready";
    }
    if (!takes_down_pod(change)) return {};
    if (ordinal >= end) return is_ordered && pod_at(ordinal + 1) ? "a higher Pod remains" : "";
    if (ordinal < first) return {};
    if (spec["updateStrategy"]["type"] == "OnDelete" || image_of(pod) == image_of(*set) ||
        ordinal < first + spec["updateStrategy"]["rollingUpdate"]["partition"].as_integer()) {
      return "it needed no update";
    }
    for (std::int64_t higher = ordinal + 1; higher < end; ++higher) {
      const auto other = pod_at(higher);
      if (!other || !is_serving(*other) || image_of(*other) != image_of(*set)) {
        return "a higher Pod is not updated and ready";
      }
    }
    return {};
  }

 private:
  void begin() override {
    const std::string claims = R"(volumeClaimTemplates: [{metadata: {name: data, labels: {a: b}},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
        template: {spec: {volumes: [{name: data, emptyDir: {}}, {name: tmp, emptyDir: {}}]}})";
    create("ordered", "{replicas: 2, serviceName: peers, revisionHistoryLimit: 1, " + claims +
                          ", persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}");
    create("parallel", "{replicas: 3, podManagementPolicy: Parallel, ordinals: {start: 5}, " +
                           claims +
                           ", persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}");
    create_elaborate("unpartitioned", "{replicas: 2, updateStrategy: {type: RollingUpdate}}");
    create("manual", "{replicas: 2, updateStrategy: {type: OnDelete}}");
  }

  void edit(const Object& set) override {
    const std::vector<Object> pods = cluster().objects().controlled_by(set, "Pod");
    const bool has_partition = set["spec"]["updateStrategy"].contains("rollingUpdate");
    const int roll = below(10);
    if (roll == 0 && set["spec"].contains("ordinals")) {
      patch(set, fmt::format("{{spec: {{ordinals: {{start: {}}}}}}}", 4 + below(3)));
    } else if (roll == 1 && set["spec"].contains("ordinals")) {
      const std::string_view field = one_of({"whenScaled", "whenDeleted"});
      const bool deletes = set["spec"]["persistentVolumeClaimRetentionPolicy"][field] == "Delete";
      patch(set, fmt::format("{{spec: {{persistentVolumeClaimRetentionPolicy: {{{}: {}}}}}}}",
                             field, deletes ? "Retain" : "Delete"));
    } else if (roll < 4) {
      set_image(set, one_of({"v1", "v2", "v3", has_partition ? "broken" : "v4"}));
    } else if (roll < 6 || pods.empty()) {
      patch(set, fmt::format("{{spec: {{replicas: {}}}}}", below(5)));
    } else if (roll < 7 && has_partition) {
      patch(set, fmt::format("{{spec: {{updateStrategy: {{rollingUpdate: {{partition: {}}}}}}}}}",
                             below(3)));
    } else if (const Object& pod = pods[below(static_cast<int>(pods.size()))]; roll < 9) {
      delete_pod(pod);
    } else {
      cluster().patch(pod, yaml("{status: {phase: Failed, conditions: null}}"), "status");
    }
  }

  // As the garbage collector would, with the claims of Pods that have been scaled away.
  void edit_others() override {
    for (const Object& claim : all("PersistentVolumeClaim")) {
      if (!claim.metadata().contains("ownerReferences") ||
          cluster().objects().controller_of(claim)) {
        continue;
      }
      patch(claim, "{metadata: {finalizers: null}}");
      cluster().remove(claim);
    }
  }

  void add_facts(const Object& set, Facts& facts) const override {
    Value status = set["status"];
    for (const char* field : {"currentRevision", "updateRevision"}) {
      const auto revision =
          cluster().objects().find("ControllerRevision", ns(), status[field].as_string());
      status = status.with(field, revision ? (*revision)["revision"] : Value());
    }
    facts.insert(fmt::format("{} {}", set.name(), to_json(status)));
    add_revisions(set, facts);
    for (const Object& pod : cluster().objects().controlled_by(set, "Pod")) {
      facts.insert(fmt::format("{} {}", pod.name(), describe(pod)));
    }
    for (const Object& claim : all("PersistentVolumeClaim")) {
      facts.insert(fmt::format("{} {}", claim.name(), describe(claim)));
    }
  }
};

}  // namespace

std::unique_ptr<History> make_stateful_sets(History::Stage stage) {
  return make_history<StatefulSets>(std::move(stage));
}

}  // namespace keelson::controller_manager::test
