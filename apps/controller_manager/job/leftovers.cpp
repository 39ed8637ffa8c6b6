#include "apps/controller_manager/job/leftovers.h"

#include "apps/controller_manager/job/accounting.h"
#include "apps/controller_manager/job/conditions.h"
#include "apps/controller_manager/workloads/controller_reference.h"
#include "apps/controller_manager/workloads/ownership.h"

namespace keelson::controller_manager {
namespace {

constexpr std::string_view kTrackedPodIndex = "tracked";

// Nothing for a Pod that is not tracked, or whose controller is of another kind.
std::optional<Key> tracking_key(const Object& pod) {
  if (!is_tracked(pod)) return std::nullopt;
  const auto owner = controller_of(pod);
  if (!owner) return Key(pod.ns(), "");
  const bool is_job = owner->kind() == "Job" && owner->api_version() == "batch/v1";
  return is_job ? std::optional(Key(pod.ns(), owner->name())) : std::nullopt;
}

std::vector<std::string> tracking_terms(const Object& pod) {
  const std::optional<Key> key = tracking_key(pod);
  return key ? std::vector{std::string(key->text())} : std::vector<std::string>();
}

std::vector<Key> tracking_keys(const Change& change, View& /*view*/) {
  const std::optional<Key> key = change.after ? tracking_key(*change.after) : std::nullopt;
  return key ? std::vector{*key} : std::vector<Key>();
}

}  // namespace

Index tracked_pod_index() {
  return {.name = std::string(kTrackedPodIndex), .terms = tracking_terms};
}

Trigger tracked_pod_trigger() { return {.resource = resources::pods(), .keys = tracking_keys}; }

bool is_managed_elsewhere(const Object& job) {
  const auto spec = types::batch_v1::Job(job).spec();
  return spec.has_managed_by() && spec.managed_by() != "kubernetes.io/job-controller";
}

Plan release_leftover_pods(const Key& key, const std::optional<Object>& job, const View& view) {
  const bool is_over = job && final_condition(*job) && !is_managed_elsewhere(*job);
  Plan plan;
  Plan removals;
  Uids missing_jobs;
  for (const Object& pod : view.find(resources::pods(), kTrackedPodIndex, key.text())) {
    if (std::ssize(removals.writes()) >= kMostJobPodsInOneRun) break;
    const std::string_view owner = controller_uid(pod);
    const bool is_of_this_job = job && owner == job->uid();
    if (is_of_this_job && !is_over) continue;
    // The cache may show a Pod before its Job.
    if (!is_of_this_job && !owner.empty() && missing_jobs.emplace(owner).second)
      plan.require_absent(types::batch_v1::Job::resource(), key, owner);
    // The version tells that no other Job has adopted it meanwhile.
    stop_tracking(removals, pod, Precondition::version);
  }
  return std::move(plan.in_parallel(removals));
}

}  // namespace keelson::controller_manager
