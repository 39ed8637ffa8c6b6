#include "apps/controller_manager/tests/cluster/kubelet.h"

#include <algorithm>

namespace keelson::controller_manager::test {
namespace {

Value pod_status(const Object& pod, std::string_view phase, bool is_ready) {
  const Value readiness =
      Value::map({{"type", "Ready"},
                  {"status", is_ready ? "True" : "False"},
                  {"lastTransitionTime", format_timestamp(std::chrono::system_clock::now())}});
  return Value::map(
      {{"metadata", Value::map({{"resourceVersion", pod.resource_version()}})},
       {"status", Value::map({{"phase", phase}, {"conditions", Value::array({readiness})}})}});
}

enum class KubeletStep : std::uint8_t { none, bind, start, stop, remove };

KubeletStep next_step(const Object& pod) {
  const std::string_view image = image_of(pod);
  const Value& phase = pod["status"]["phase"];
  const bool has_ended = phase == "Succeeded" || phase == "Failed";
  if (pod.is_deleting()) {
    if (pod.metadata()["deletionGracePeriodSeconds"] == 0) return KubeletStep::none;
    // Only a finalizer's owner would get to see the last phase.
    const bool is_held = pod.metadata().contains("finalizers");
    return is_held && !has_ended ? KubeletStep::stop : KubeletStep::remove;
  }
  if (phase != "Pending" || image.starts_with("unschedulable")) return KubeletStep::none;
  if (!pod["spec"].contains("nodeName")) return KubeletStep::bind;
  return image.starts_with("pending") ? KubeletStep::none : KubeletStep::start;
}

}  // namespace

bool Kubelet::tend(Cluster& cluster, std::string_view ns) {
  bool is_busy = false;
  for (const Object& pod : cluster.objects().all("Pod", ns)) {
    const KubeletStep step = next_step(pod);
    if (step == KubeletStep::none) continue;
    is_busy = true;
    if (!tended_.emplace(pod.resource_version()).second) continue;
    if (step == KubeletStep::bind) {
      const std::string_view node = node_of(pod).empty() ? kWorkerNode : node_of(pod);
      cluster.post(pod, "binding",
                   yaml("{apiVersion: v1, kind: Binding}")
                       .with("metadata", Value::map({{"name", pod.name()}, {"uid", pod.uid()}}))
                       .with({"target", "name"}, node));
    } else if (step == KubeletStep::start) {
      cluster.patch(pod, pod_status(pod, "Running", !image_of(pod).starts_with("broken")),
                    "status");
    } else if (step == KubeletStep::stop) {
      cluster.patch(pod, pod_status(pod, "Failed", false), "status");
    } else {
      cluster.remove(pod,
                     yaml("{gracePeriodSeconds: 0}").with({"preconditions", "uid"}, pod.uid()));
    }
  }
  return is_busy;
}

std::string_view image_of(const Object& object) {
  const Value& spec = object.kind() == "Pod" ? object["spec"] : object["spec"]["template"]["spec"];
  return spec["containers"][0]["image"].as_string();
}

std::string_view node_of(const Object& pod) {
  if (pod["spec"].contains("nodeName")) return pod["spec"]["nodeName"].as_string();
  const Value& terms =
      pod.at({"spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
              "nodeSelectorTerms"});
  return terms[0]["matchFields"][0]["values"][0].as_string();
}

bool is_serving(const Object& pod) {
  return !pod.is_deleting() &&
         std::ranges::any_of(pod["status"]["conditions"].items(), [](const Value& condition) {
           return condition["type"] == "Ready" && condition["status"] == "True";
         });
}

}  // namespace keelson::controller_manager::test
