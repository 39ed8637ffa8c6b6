#include "apps/controller_manager/workloads/quota.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/core_v1.h"

namespace keelson::controller_manager {
namespace {

using types::core_v1::ResourceQuota;

// The text between `start` and the next comma and space.
std::string_view part_after(std::string_view message, std::string_view start) {
  const std::size_t at = message.find(start);
  if (at == std::string_view::npos) return {};
  message.remove_prefix(at + start.size());
  return message.substr(0, message.find(", "));
}

// Whether the quota still has these limits, as in "limits.cpu=2,pods=3".
bool has_limits(const Object& quota, std::string_view limits) {
  return std::ranges::all_of(split(limits, ','), [&](std::string_view limit) {
    const std::size_t equals = limit.find('=');
    return equals == std::string_view::npos ||
           ResourceQuota(quota).status().hard()[limit.substr(0, equals)] ==
               limit.substr(equals + 1);
  });
}

}  // namespace

CacheOptions quota_cache() {
  return {.query = {.resource = ResourceQuota::resource()},
          .gates_readiness = false,
          .fields = {"status"}};
}

Plan wait_for_quota(const View& view, std::string_view ns) {
  const std::optional<Failure> failure = view.last_failure();
  if (!failure || failure->verb != Write::Verb::create || failure->error.code() != 403) return {};
  const std::string& message = failure->error.message();
  if (!message.contains("quota") || view.state(ResourceQuota::resource()) != Cache::State::synced) {
    return {};
  }
  const std::vector<Object> quotas = view.list(ResourceQuota::resource(), ns);
  const std::string_view name = part_after(message, "exceeded quota: ");
  if (name.empty()) return {};
  const auto quota = std::ranges::find(quotas, name, &Object::name);
  Plan plan;
  if (quota != quotas.end() && has_limits(*quota, part_after(message, "limited: "))) {
    plan.waiting_for(fmt::format("ResourceQuota {} to have room", name));
  } else {
    // The API server judges by a cache of its own, which may learn of the change after this one.
    plan.requeue_after(1s);
  }
  return plan;
}

}  // namespace keelson::controller_manager
