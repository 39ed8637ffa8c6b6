#include "apps/controller_manager/limits/quota/settlement.h"

#include <algorithm>

#include "apps/controller_manager/limits/quantities.h"

namespace keelson::controller_manager::limits {
namespace {

// Far longer than the API server takes from charging for an object to storing it.
constexpr Duration kSurplusWait = 2s;

}  // namespace

Settlement Settlement::of(const Inputs& inputs) {
  const auto& [stored, counted, released, memory, now, may_confirm] = inputs;
  Settlement result{.used = counted};
  if (!stored || *stored <= counted) return result;

  // A process that has just started cannot tell what has been released, so it asks.
  if (!released && may_confirm) {
    result.needs_confirmation = true;
    return result;
  }
  Quantity surplus = excess_of(excess_of(*stored, released.value_or(Quantity())), counted);
  // Under a stream of creations there is always a surplus, but only its lowest level is old.
  Quantity lasting = surplus;
  Timestamp due = now + kSurplusWait;
  if (const auto earlier = quantity_in(memory["lasting"]); earlier && may_confirm) {
    lasting = std::min(surplus, *earlier);
    due = std::min(due, Timestamp(Duration(memory["due"].as_integer())));
  }
  if (due <= now && lasting.sign() > 0) {
    result.needs_confirmation = true;
    lasting = surplus = excess_of(surplus, lasting);
    due = now + kSurplusWait;
  }
  if (surplus.sign() == 0) return result;
  result.used = sum_of(counted, surplus);
  result.due = due;
  result.memory =
      Value::map({{"lasting", lasting.text()}, {"due", due.time_since_epoch().count()}});
  return result;
}

}  // namespace keelson::controller_manager::limits
