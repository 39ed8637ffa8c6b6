#pragma once

#include <optional>
#include <string_view>

#include "keelson/controller/plan.h"

#include "apps/controller_manager/deployment/rollout.h"

namespace keelson::controller_manager {

// The status that a Deployment is about to get. A plain value.
class DeploymentStatus {
 public:
  // It starts as the Deployment has it, but for the condition of a pause or a resumption.
  DeploymentStatus(Object deployment, Timestamp now);

  void note_creation(const Object& set, std::int64_t collision_count);
  void note_failed_creation(const Object& set, const Error& error);
  // Sets the revision, the counts and the condition Available.
  void count(const Rollout& rollout);
  // After count(), for a run that tries to take the rollout further. Sets the conditions
  // Progressing and ReplicaFailure.
  void judge_progress(const Rollout& rollout);

  // Whether, by count(), all its Pods are new and available.
  bool is_complete() const;
  // Writes it, and runs again at the progress deadline.
  Plan plan() const;

 private:
  bool has_deadline() const;
  const Value& condition(std::string_view type) const;
  void remove_condition(std::string_view type);
  void set_condition(Value wanted);
  Value new_condition(std::string_view type, std::string_view status, std::string_view reason,
                      std::string_view message) const;
  void set_progressing(std::string_view status, std::string_view reason, std::string_view message);
  bool has_progressed() const;

  Object deployment_;
  Timestamp now_;
  Value status_;
  std::optional<std::int64_t> revision_;
  std::optional<std::int64_t> terminating_;
  std::optional<Duration> until_deadline_;
};

}  // namespace keelson::controller_manager
