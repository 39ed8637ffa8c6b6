#include "apps/controller_manager/job/conditions.h"

#include "keelson/controller/conditions.h"

namespace keelson::controller_manager {

std::optional<types::batch_v1::JobCondition> job_condition(const Object& job,
                                                           std::string_view type) {
  for (const auto condition : types::batch_v1::Job(job).status().conditions()) {
    if (condition.type() == type && condition.status() == "True") return condition;
  }
  return std::nullopt;
}

std::optional<types::batch_v1::JobCondition> final_condition(const Object& job) {
  const auto complete = job_condition(job, "Complete");
  return complete ? complete : job_condition(job, "Failed");
}

Value with_job_condition(const Value& status, std::string_view type, bool holds,
                         std::string_view reason, std::string_view message, Timestamp now) {
  const std::string_view truth = holds ? "True" : "False";
  for (const auto old : types::batch_v1::JobStatus(status).conditions()) {
    if (old.type() == type && old.status() == truth) return status;
  }
  const Value condition = Value::map({{"type", type},
                                      {"status", truth},
                                      {"reason", reason},
                                      {"message", message},
                                      {"lastProbeTime", format_timestamp(now)}});
  return status.with("conditions", with_condition(status["conditions"], condition, now));
}

}  // namespace keelson::controller_manager
