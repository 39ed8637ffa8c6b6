#include "apps/controller_manager/volumes/pods.h"

#include <algorithm>

#include "apps/controller_manager/workloads/pod_state.h"

namespace keelson::controller_manager::volumes {
namespace {

using types::core_v1::Pod;

constexpr std::string_view kPodClaimIndex = "volume claim";

std::vector<std::string> pod_claim_terms(const Object& pod) {
  std::vector<std::string> terms;
  for (const auto volume : Pod(pod).spec().volumes()) {
    const std::string name = claim_name_of(pod, volume);
    if (!name.empty()) terms.emplace_back(Key(pod.ns(), name).text());
  }
  return terms;
}

}  // namespace

CacheOptions claim_user_cache(const FieldMask& more) {
  const FieldMask fields{"spec.nodeName", "status.phase", "spec.volumes[ephemeral!=].name",
                         "spec.volumes[persistentVolumeClaim!=].name"};
  return {.query = {.resource = resources::pods()},
          .indexes = {{.name = std::string(kPodClaimIndex), .terms = pod_claim_terms}},
          .fields = more.empty() ? fields : fields.merged(more)};
}

std::string claim_name_of(const Object& pod, types::core_v1::Volume volume) {
  if (volume.ephemeral().exists()) return fmt::format("{}-{}", pod.name(), volume.name());
  return std::string(volume.persistent_volume_claim().claim_name());
}

bool has_claim(const Object& pod, const Object& claim) {
  return std::ranges::any_of(Pod(pod).spec().volumes(), [&](auto volume) {
    return claim_name_of(pod, volume) == claim.name() &&
           (!volume.ephemeral().exists() || claim.is_controlled_by(pod));
  });
}

std::vector<Object> pods_with(const Object& claim, const View& view) {
  std::vector<Object> pods = view.find(resources::pods(), kPodClaimIndex, claim.key().text());
  std::erase_if(pods, [&](const Object& pod) { return !has_claim(pod, claim); });
  return pods;
}

bool has_stopped(const Object& pod) {
  if (has_finished(pod)) return true;
  const auto status = Pod(pod).status();
  const auto is_idle = [](auto container) {
    return container.state().waiting().exists() || container.state().terminated().exists();
  };
  const auto is_running = [](auto container) { return container.state().running().exists(); };
  return pod.is_deleting() && std::ranges::all_of(status.container_statuses(), is_idle) &&
         std::ranges::none_of(status.init_container_statuses(), is_running) &&
         std::ranges::none_of(status.ephemeral_container_statuses(), is_running);
}

// Of each kind of container, these are the states that it is seldom in, so most Pods have none.
FieldMask container_state_fields() {
  return {"status.containerStatuses.state.waiting.reason",
          "status.containerStatuses.state.terminated.exitCode",
          "status.initContainerStatuses.state.running",
          "status.ephemeralContainerStatuses.state.running"};
}

}  // namespace keelson::controller_manager::volumes
