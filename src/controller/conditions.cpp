#include "src/controller/conditions.h"

#include <algorithm>

namespace keelson::controller {

Value status_with(const Object& object, const std::vector<Value>& conditions,
                  const Value& observed_generation, Timestamp time) {
  const auto present = object.at({"status", "conditions"}).items();
  std::vector<Value> merged(present.begin(), present.end());
  for (Value wanted : conditions) {
    if (!observed_generation.is_null()) {
      wanted = wanted.with("observedGeneration", observed_generation);
    }
    const auto old = std::ranges::find_if(
        merged, [&](const Value& condition) { return condition["type"] == wanted["type"]; });
    const bool holds_still = old != merged.end() && (*old)["status"] == wanted["status"];
    wanted = wanted.with("lastTransitionTime",
                         holds_still ? (*old)["lastTransitionTime"] : format_timestamp(time));
    if (old == merged.end()) {
      merged.push_back(std::move(wanted));
      continue;
    }
    // Built-in kinds leave an empty message out.
    if (!old->contains("message") && wanted["message"] == "") wanted = wanted.without("message");
    *old = std::move(wanted);
  }
  return object["status"].with("conditions", Value::array(std::move(merged)));
}

}  // namespace keelson::controller
