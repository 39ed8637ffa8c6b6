#include "apps/controller_manager/workloads/quota.h"

#include <algorithm>

#include "keelson/api/quantity.h"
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

// Whether `amounts` still has all those of a list such as "limits.cpu=2,pods=3".
bool still_has(const Value& amounts, std::string_view list) {
  return std::ranges::all_of(split(list, ','), [&](std::string_view item) {
    const std::size_t equals = item.find('=');
    return equals == std::string_view::npos ||
           Quantity::try_parse(amounts[item.substr(0, equals)].as_string()) ==
               Quantity::try_parse(item.substr(equals + 1));
  });
}

// Whether the quota has the limits and the usage that a refusal has named.
bool is_as_refused(ResourceQuota quota, std::string_view message) {
  return still_has(quota.status().hard(), part_after(message, ", limited: ")) &&
         still_has(quota.status().used(), part_after(message, ", used: "));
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
  if (quota != quotas.end() && is_as_refused(ResourceQuota(*quota), message)) {
    plan.waiting_for(fmt::format("ResourceQuota {} to have room", name));
  } else {
    // The API server judges by a cache of its own, which may learn of the change after this one.
    plan.requeue_after(1s);
  }
  return plan;
}

}  // namespace keelson::controller_manager
