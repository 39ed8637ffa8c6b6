#include "apps/controller_manager/limits/pod_fields/follower.h"

#include "keelson/types/autoscaling_v2.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/limits/autoscaler/proposal.h"
#include "apps/controller_manager/limits/quota/usage.h"

namespace keelson::controller_manager::limits {

PodFieldsFollower::PodFieldsFollower(Runtime* runtime, Published<PodFields> fields,
                                     std::function<Result<>()> on_change)
    : fields_(std::move(fields)), on_change_(std::move(on_change)) {
  fields_.publish(needs_->fields);
  const auto listen = [&](const Resource& resource, bool PodFields::* field,
                          bool (*needs_it)(const Object&)) {
    runtime->listen(resource, [needs = needs_, field, needs_it](std::span<const Change> changes) {
      for (const Change& change : changes) {
        if (needs->fields.*field || !change.after || !needs_it(*change.after)) continue;
        needs->fields.*field = true;
        needs->grown.notify();
      }
    });
  };
  listen(types::core_v1::ResourceQuota::resource(), &PodFields::for_quotas, needs_pod_details);
  listen(types::autoscaling_v2::HorizontalPodAutoscaler::resource(), &PodFields::for_autoscalers,
         has_resource_metric);
}

Task<Result<>> PodFieldsFollower::follow(PodFieldsFollower follower) {
  Needs& needs = *follower.needs_;
  while (true) {
    while (needs.fields == *follower.fields_.latest()) co_await needs.grown.wait();
    follower.fields_.publish(needs.fields);
    KEELSON_CO_CHECK(follower.on_change_());
  }
}

}  // namespace keelson::controller_manager::limits
