#include "apps/controller_manager/ttl_after_finished/controller.h"

#include "apps/controller_manager/job/conditions.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

bool will_expire(const Object& job) {
  return types::batch_v1::Job(job).spec().has_ttl_seconds_after_finished() &&
         final_condition(job) && !job.is_deleting();
}

}  // namespace

Result<Plan> reconcile_finished_job(const Object& job, View& view) {
  if (!will_expire(job)) return Plan();
  const auto finished = time_in(final_condition(job)->last_transition_time());
  if (!finished) {
    return Plan().warn(job, "UnknownFinishTime",
                       "the Job is kept, since its condition does not say when it finished");
  }
  const Timestamp expiry =
      seconds_after(*finished, types::batch_v1::Job(job).spec().ttl_seconds_after_finished());
  if (expiry > view.time()) {
    return Plan()
        .requeue_after(expiry - view.time())
        .waiting_for("its time to live to end, at " + format_timestamp(expiry));
  }
  // The delete names the version that was read, so it fails if the time has just been extended.
  return Plan().remove(job, {.propagation = "Foreground"});
}

Controller ttl_after_finished_controller() {
  const Resource& jobs = types::batch_v1::Job::resource();
  return {.name = "ttl-after-finished",
          .resource = jobs,
          .reconcile = ObjectReconciler(reconcile_finished_job),
          .wanted = will_expire,
          .caches = {{.query = {.resource = jobs},
                      .fields = {"spec.ttlSecondsAfterFinished", "status.conditions"}}}};
}

}  // namespace keelson::controller_manager
