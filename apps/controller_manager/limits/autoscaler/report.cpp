#include "apps/controller_manager/limits/autoscaler/report.h"

#include <algorithm>

#include "keelson/controller/conditions.h"

#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager::limits {

void Report::set(std::string_view type, bool holds, std::string_view reason,
                 std::string_view message) {
  // Another process may have worded the same failure otherwise, as by naming another of the Pods.
  if (is_first_ && !holds && stored_reason(type) == reason)
    message = stored(type)["message"].as_string();
  const Value condition = Value::map({{"type", type},
                                      {"status", holds ? "True" : "False"},
                                      {"reason", reason},
                                      {"message", message}});
  const auto earlier =
      std::ranges::find_if(conditions_, [&](const Value& each) { return each["type"] == type; });
  (earlier != conditions_.end() ? *earlier : conditions_.emplace_back()) = condition;
}

void Report::warn(std::string_view reason, std::string_view message) {
  warnings_ = warnings_.appended(Value::array({reason, message}));
}

void Report::set_current(std::int64_t replicas, const std::vector<Value>& metrics) {
  status_ = with_count(status_, "currentReplicas", replicas);
  if (!metrics.empty()) {
    status_ = status_.with("currentMetrics", Value::array(metrics));
  } else if (status_["currentMetrics"].size() > 0) {
    status_ = status_.without("currentMetrics");
  }
}

Value Report::status(Timestamp now) const {
  Value conditions = status_["conditions"];
  for (const Value& condition : conditions_)
    conditions = with_condition(conditions, condition, now);
  return status_.with("conditions", conditions);
}

const Value& Report::stored(std::string_view type) const {
  const Value& conditions = autoscaler_.at({"status", "conditions"});
  std::size_t at = 0;
  while (at < conditions.size() && conditions[at]["type"] != type) ++at;
  return conditions[at];
}

}  // namespace keelson::controller_manager::limits
