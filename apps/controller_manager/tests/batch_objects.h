#pragma once

#include "keelson/api/strategic_merge.h"
#include "keelson/base/text.h"
#include "keelson/controller/controller.h"

#include "apps/controller_manager/tests/objects.h"

// For the tests of Jobs, CronJobs, budgets and the controllers that tidy up.
namespace keelson::controller_manager::test {

// The Job shop/work, as a user writes it, changed by a merge patch in YAML.
inline Object job(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: work},
     spec: {template: {metadata: {labels: {app: web}},
                       spec: {restartPolicy: Never, containers: [{name: main, image: main}]}}}})")),
                 patch);
}

// A time of day on 2025-02-01, such as "00:01:00".
inline Timestamp at(std::string_view time) {
  return parse_timestamp(fmt::format("2025-02-01T{}Z", time)).value();
}

// The live reads and writes, as in "check that ..., delete Pod shop/p1", without their bodies.
inline std::string summary_of(const Plan& plan) {
  std::vector<std::string> steps;
  for (const LiveRead& read : plan.live_reads()) {
    if (!plan.writes().empty()) steps.push_back(fmt::format("read {}", read.object.name()));
  }
  for (const Write& write : plan.writes()) {
    const Object& object = write.object;
    const std::string_view name =
        object.name().empty() ? object.metadata()["generateName"].as_string() : object.name();
    std::string_view verb = write.subresource.empty() ? "edit" : "status";
    if (write.verb == Write::Verb::create) verb = "create";
    if (write.verb == Write::Verb::remove) verb = "delete";
    steps.push_back(fmt::format("{} {}", verb, name));
  }
  return join(steps, ", ");
}

inline std::string event_reasons(const Plan& plan) {
  std::vector<std::string> reasons;
  for (const Event& event : plan.events()) reasons.push_back(event.reason);
  return join(reasons, " ");
}

// What an edit makes of `object`.
inline Object edited_by(const Write& write, const Object& object) {
  if (write.patch_type != PatchType::strategic)
    return Object(apply_merge_patch(object.value(), write.patch));
  return Object(apply_strategic_merge_patch(object.value(), write.patch,
                                            Schema::of(object.api_version(), object.kind()))
                    .value());
}

// The status that the plan leaves its first object with a status write. Null if there is none.
inline Value status_written(const Plan& plan) {
  const auto write = std::ranges::find(plan.writes(), "status", &Write::subresource);
  return write == plan.writes().end() ? Value() : edited_by(*write, write->object)["status"];
}

}  // namespace keelson::controller_manager::test
