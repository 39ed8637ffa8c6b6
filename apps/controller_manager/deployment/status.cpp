#include "apps/controller_manager/deployment/status.h"

#include <algorithm>
#include <limits>

#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/deployment/names.h"
#include "apps/controller_manager/deployment/replica_sets.h"
#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager {
namespace {

namespace apps = types::apps_v1;

constexpr std::string_view kProgressing = "Progressing";
constexpr std::string_view kCompleted = "NewReplicaSetAvailable";
constexpr std::string_view kTimedOut = "ProgressDeadlineExceeded";
constexpr std::string_view kPaused = "DeploymentPaused";
constexpr std::string_view kCreateError = "ReplicaSetCreateError";

const Value& condition_in(const Value& status, std::string_view type) {
  const Value& conditions = status["conditions"];
  const auto items = conditions.items();
  const auto found =
      std::ranges::find(items, type, [](const Value& each) { return each["type"].as_string(); });
  // An index past the end reads as null.
  return conditions[static_cast<std::size_t>(found - items.begin())];
}

std::int64_t sum_of(const Rollout& rollout, std::string_view field) {
  std::int64_t sum = 0;
  for (const ScaledSet* set : rollout.all()) sum += set->object["status"][field].as_integer();
  return sum;
}

}  // namespace

DeploymentStatus::DeploymentStatus(Object deployment, Timestamp now)
    : deployment_(std::move(deployment)), now_(now), status_(deployment_["status"]) {
  const Value reason = condition(kProgressing)["reason"];
  if (deployment_.is_deleting() || reason == kTimedOut) return;
  // These conditions stop the clock of the deadline, and start it again.
  if (apps::Deployment(deployment_).spec().paused()) {
    set_progressing("Unknown", kPaused, "Deployment is paused");
  } else if (reason == kPaused) {
    set_progressing("Unknown", "DeploymentResumed", "Deployment is resumed");
  }
}

void DeploymentStatus::note_creation(const Object& set, std::int64_t collision_count) {
  if (collision_count > 0) status_ = status_.with("collisionCount", collision_count);
  set_progressing("True", "NewReplicaSetCreated",
                  fmt::format("Created new replica set \"{}\"", set.name()));
}

void DeploymentStatus::note_failed_creation(const Object& set, const Error& error) {
  set_progressing(
      "False", kCreateError,
      fmt::format("Failed to create new replica set \"{}\": {}", set.name(), error.message()));
}

void DeploymentStatus::count(const Rollout& rollout) {
  if (rollout.latest) {
    const Object& set = rollout.latest->object;
    revision_ = latest_revision(rollout);
    if (condition(kProgressing).is_null()) {
      set_progressing("True", "FoundNewReplicaSet",
                      fmt::format("Found new replica set \"{}\"", set.name()));
    } else if (condition(kProgressing)["reason"] == kCreateError) {
      note_creation(set, 0);
    }
  }
  const std::int64_t available = sum_of(rollout, "availableReplicas");
  const auto set_count = [&](std::string_view field, std::int64_t count) {
    status_ = with_count(status_, field, std::max<std::int64_t>(count, 0));
  };
  set_count("observedGeneration", apps::Deployment(deployment_).metadata().generation());
  set_count("replicas", sum_of(rollout, "replicas"));
  set_count("updatedReplicas",
            rollout.latest ? apps::ReplicaSet(rollout.latest->object).status().replicas() : 0);
  set_count("readyReplicas", sum_of(rollout, "readyReplicas"));
  set_count("availableReplicas", available);
  set_count("unavailableReplicas", rollout.total_size() - available);

  const bool counts_terminating = std::ranges::all_of(rollout.all(), [](const ScaledSet* set) {
    const auto status = apps::ReplicaSet(set->object).status();
    return status.has_terminating_replicas() || status.observed_generation() == 0;
  });
  if (counts_terminating) {
    terminating_ = sum_of(rollout, "terminatingReplicas");
  } else {
    status_ = status_.without("terminatingReplicas");
  }

  set_condition(available >= rollout.bounds.least_available()
                    ? new_condition("Available", "True", "MinimumReplicasAvailable",
                                    "Deployment has minimum availability.")
                    : new_condition("Available", "False", "MinimumReplicasUnavailable",
                                    "Deployment does not have minimum availability."));
}

void DeploymentStatus::judge_progress(const Rollout& rollout) {
  const std::string subject = rollout.latest
                                  ? fmt::format("ReplicaSet \"{}\"", rollout.latest->object.name())
                                  : fmt::format("Deployment \"{}\"", deployment_.name());
  const Value last = condition(kProgressing);
  const bool was_complete = last["reason"] == kCompleted;
  const Duration allowed =
      std::chrono::seconds(apps::Deployment(deployment_).spec().progress_deadline_seconds());
  if (!has_deadline()) {
    remove_condition(kProgressing);
  } else if (was_complete && status_["replicas"] == status_["updatedReplicas"]) {
    // Pods that are lost or added after a rollout do not begin another.
  } else if (is_complete()) {
    set_progressing("True", kCompleted, subject + " has successfully progressed.");
  } else if (has_progressed()) {
    // Each step moves lastUpdateTime, from which the deadline is measured.
    Value next =
        new_condition(kProgressing, "True", "ReplicaSetUpdated", subject + " is progressing.");
    if (last["status"] == "True")
      next = next.with("lastTransitionTime", last["lastTransitionTime"]);
    remove_condition(kProgressing);
    set_condition(std::move(next));
    until_deadline_ = allowed;
  } else if (const auto since = parse_timestamp(last["lastUpdateTime"].as_string());
             since && !was_complete && last["reason"] != kTimedOut) {
    if (now_ - *since > allowed) {
      set_progressing("False", kTimedOut, subject + " has timed out progressing.");
    } else {
      until_deadline_ = allowed - (now_ - *since);
    }
  }

  // The new ReplicaSet's failure is told before that of an old one.
  std::vector<const ScaledSet*> sets = rollout.all();
  if (rollout.latest) std::ranges::rotate(sets, sets.end() - 1);
  for (const ScaledSet* set : sets) {
    const Value& failure = condition_in(set->object["status"], "ReplicaFailure");
    if (failure.is_null()) continue;
    set_condition(failure.with("lastUpdateTime", failure["lastTransitionTime"]));
    return;
  }
  remove_condition("ReplicaFailure");
}

bool DeploymentStatus::is_complete() const {
  const std::int64_t wanted = apps::Deployment(deployment_).spec().replicas(1);
  const apps::DeploymentStatus status(status_);
  return status.replicas() == wanted && status.updated_replicas() == wanted &&
         status.available_replicas() == wanted;
}

Plan DeploymentStatus::plan() const {
  const Value& before = deployment_["status"];
  Object wanted = deployment_.with(
      {"status"},
      terminating_ ? with_terminating_replicas(status_, before, *terminating_) : status_);
  // A Deployment's status subresource takes annotations too, and leaves its generation alone.
  if (revision_ && !deployment_.is_deleting()) {
    wanted = wanted.with_annotation(kRevisionAnnotation, std::to_string(*revision_));
  }
  Plan plan;
  plan.replace(deployment_, wanted, "status");
  if (until_deadline_) plan.requeue_after(*until_deadline_ + 10ms);
  return plan;
}

bool DeploymentStatus::has_deadline() const {
  constexpr std::int64_t kNever = std::numeric_limits<std::int32_t>::max();
  return apps::Deployment(deployment_).spec().progress_deadline_seconds(kNever) < kNever;
}

const Value& DeploymentStatus::condition(std::string_view type) const {
  return condition_in(status_, type);
}

void DeploymentStatus::remove_condition(std::string_view type) {
  if (condition(type).is_null()) return;
  std::vector<Value> others;
  std::ranges::copy_if(status_["conditions"].items(), std::back_inserter(others),
                       [&](const Value& each) { return each["type"] != type; });
  status_ = others.empty() ? status_.without("conditions")
                           : status_.with("conditions", Value::array(std::move(others)));
}

// A condition keeps its words, times and place for as long as its status and reason hold.
void DeploymentStatus::set_condition(Value wanted) {
  const Value last = condition(wanted["type"].as_string());
  if (last["status"] == wanted["status"]) {
    if (last["reason"] == wanted["reason"]) return;
    wanted = wanted.with("lastTransitionTime", last["lastTransitionTime"]);
  }
  remove_condition(wanted["type"].as_string());
  status_ = status_.with("conditions", status_["conditions"].appended(std::move(wanted)));
}

Value DeploymentStatus::new_condition(std::string_view type, std::string_view status,
                                      std::string_view reason, std::string_view message) const {
  const Value time = format_timestamp(now_);
  return Value::map({{"lastTransitionTime", time},
                     {"lastUpdateTime", time},
                     {"message", message},
                     {"reason", reason},
                     {"status", status},
                     {"type", type}});
}

void DeploymentStatus::set_progressing(std::string_view status, std::string_view reason,
                                       std::string_view message) {
  if (has_deadline()) set_condition(new_condition(kProgressing, status, reason, message));
}

bool DeploymentStatus::has_progressed() const {
  const auto before = apps::Deployment(deployment_).status();
  const apps::DeploymentStatus after(status_);
  return after.updated_replicas() > before.updated_replicas() ||
         after.replicas() - after.updated_replicas() <
             before.replicas() - before.updated_replicas() ||
         after.ready_replicas() > before.ready_replicas() ||
         after.available_replicas() > before.available_replicas();
}

}  // namespace keelson::controller_manager
