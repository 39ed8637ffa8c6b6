#include "src/controller/conditions.h"

#include <algorithm>

#include "keelson/controller/conditions.h"

namespace keelson {

Value with_condition(const Value& conditions, Value condition, Timestamp time) {
  std::vector<Value> merged(conditions.items().begin(), conditions.items().end());
  const auto old = std::ranges::find_if(
      merged, [&](const Value& each) { return each["type"] == condition["type"]; });
  const bool holds_still = old != merged.end() && (*old)["status"] == condition["status"];
  condition = condition.with("lastTransitionTime",
                             holds_still ? (*old)["lastTransitionTime"] : format_timestamp(time));
  if (old == merged.end()) return conditions.appended(std::move(condition));
  // Built-in kinds leave an empty message out.
  if (!old->contains("message") && condition["message"] == "") {
    condition = condition.without("message");
  }
  *old = std::move(condition);
  return Value::array(std::move(merged));
}

namespace controller {

Value status_with(const Object& object, const std::vector<Value>& conditions,
                  const Value& observed_generation, Timestamp time) {
  Value merged = object.at({"status", "conditions"});
  for (Value wanted : conditions) {
    if (!observed_generation.is_null()) {
      wanted = wanted.with("observedGeneration", observed_generation);
    }
    merged = with_condition(merged, std::move(wanted), time);
  }
  return object["status"].with("conditions", merged);
}

}  // namespace controller
}  // namespace keelson
