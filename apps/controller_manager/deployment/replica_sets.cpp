#include "apps/controller_manager/deployment/replica_sets.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/deployment/names.h"
#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/revisions.h"
#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::Deployment;
using types::apps_v1::ReplicaSet;

constexpr std::size_t kLongestName = 253;
constexpr std::size_t kLongestRevisionHistory = 2000;
// Keeps the next number from overflowing.
constexpr std::int64_t kHighestRevision = std::int64_t{1} << 62U;

// The others are copied from a Deployment to its new ReplicaSet, and back by a rollback.
bool stays_with_its_object(std::string_view annotation) {
  constexpr auto kOwn = std::to_array<std::string_view>(
      {"kubectl.kubernetes.io/last-applied-configuration", kRevisionAnnotation,
       kRevisionHistoryAnnotation, kDesiredReplicasAnnotation, kMaxReplicasAnnotation,
       kRollbackAnnotation});
  return std::ranges::count(kOwn, annotation) > 0;
}

Object with_annotations_of(const Object& object, const Object& source) {
  Value annotations = object.annotations();
  for (const auto& [name, text] : source.annotations().members()) {
    if (!stays_with_its_object(name.as_string()) && annotations[name.as_string()] != text) {
      annotations = annotations.with(name.as_string(), text);
    }
  }
  return annotations == object.annotations()
             ? object
             : object.with({"metadata", "annotations"}, annotations);
}

Value template_without_hash(const Object& owner) {
  return owner.at({"spec", "template"}).without({"metadata", "labels", kTemplateHashLabel});
}

std::int64_t revision_of(const ScaledSet& set) {
  const auto number = parse_integer(set.object.annotation(kRevisionAnnotation).value_or(""));
  return std::clamp<std::int64_t>(number.value_or(0), 0, kHighestRevision);
}

// A ReplicaSet that comes back into use keeps a list of the numbers that it had.
Object renumbered(const Object& set, std::int64_t revision) {
  const std::string number = std::to_string(revision);
  const std::optional<std::string_view> last = set.annotation(kRevisionAnnotation);
  if (last == number) return set;
  Object numbered = set.with_annotation(kRevisionAnnotation, number);
  if (!parse_integer(last.value_or(""))) return numbered;
  std::string history(set.annotation(kRevisionHistoryAnnotation).value_or(""));
  history.append(history.empty() ? "" : ",").append(*last);
  while (history.size() > kLongestRevisionHistory && history.contains(',')) {
    history.erase(0, history.find(',') + 1);
  }
  return numbered.with_annotation(kRevisionHistoryAnnotation, history);
}

Object as_latest(const Object& set, const Object& deployment, std::int64_t revision) {
  const Value spec =
      with_count(set["spec"], "minReadySeconds", Deployment(deployment).spec().min_ready_seconds());
  return renumbered(with_annotations_of(set, deployment), revision).with({"spec"}, spec);
}

WriteEvents scaling_events(const ScaledSet& set) {
  const std::int64_t before = set.size_as_read();
  if (set.size == before) return {};
  return {.success_reason = "ScalingReplicaSet",
          .success_message =
              fmt::format("Scaled {} replica set {} from {} to {}",
                          set.size > before ? "up" : "down", set.object.name(), before, set.size)};
}

}  // namespace

Rollout rollout_of(const Object& deployment, std::vector<Object> sets, RolloutBounds bounds) {
  std::ranges::stable_sort(
      sets, {}, [](const Object& set) { return ReplicaSet(set).metadata().creation_timestamp(); });
  const Value wanted = template_without_hash(deployment);
  Rollout rollout{.bounds = bounds};
  for (Object& set : sets) {
    if (!rollout.latest &&
        is_same_template(template_without_hash(set), wanted, Quantities::by_amount)) {
      rollout.latest.emplace(std::move(set));
    } else {
      rollout.old.emplace_back(std::move(set));
    }
  }
  return rollout;
}

std::int64_t add_new_replica_set(Rollout& rollout, const Object& deployment, const View& view) {
  const auto spec = Deployment(deployment).spec();
  for (std::int64_t collisions = Deployment(deployment).status().collision_count();; ++collisions) {
    const std::string hash = hash_of(spec.template_().value(), collisions);
    std::string_view prefix = deployment.name().substr(0, kLongestName - 1 - hash.size());
    // No part of a name may start with a dash.
    if (prefix.ends_with('.')) prefix.remove_suffix(1);
    const Object set =
        Object::make(ReplicaSet::resource(), deployment.ns(), fmt::format("{}-{}", prefix, hash));
    if (view.get(ReplicaSet::resource(), set.key())) continue;
    const Value labels = spec.template_().metadata().labels().with(kTemplateHashLabel, hash);
    rollout.latest.emplace(
        set.with({"metadata", "labels"}, labels)
            .with({"spec", "replicas"}, 0)
            .with({"spec", "selector"},
                  spec.selector().value().with({"matchLabels", kTemplateHashLabel}, hash))
            .with({"spec", "template"},
                  spec.template_().value().with({"metadata", "labels"}, labels))
            .controlled_by(deployment));
    rollout.latest->is_rescaled = true;
    return collisions;
  }
}

std::int64_t latest_revision(const Rollout& rollout) {
  std::int64_t revision =
      rollout.latest ? std::max<std::int64_t>(revision_of(*rollout.latest), 1) : 1;
  for (const ScaledSet& set : rollout.old) revision = std::max(revision, revision_of(set) + 1);
  return revision;
}

Plan write_replica_sets(const Rollout& rollout, const Object& deployment) {
  std::vector<const ScaledSet*> sets = rollout.all();
  // Those that shrink go first, so that no prefix of the plan is over the surge. A ReplicaSet that
  // is being made comes before them, so that no Pod is lost if it is refused.
  std::ranges::stable_sort(sets, {}, [](const ScaledSet* set) {
    return set->object.uid().empty() ? 0 : (set->size < set->size_as_read() ? 1 : 2);
  });
  Plan plan;
  for (const ScaledSet* set : sets) {
    Object wanted = set->object;
    if (rollout.latest && set == &*rollout.latest) {
      wanted = as_latest(wanted, deployment, latest_revision(rollout));
    }
    if (set->is_rescaled || set->size != set->size_as_read()) {
      wanted =
          wanted.with({"spec", "replicas"}, set->size)
              .with_annotation(kDesiredReplicasAnnotation, std::to_string(rollout.bounds.replicas))
              .with_annotation(kMaxReplicasAnnotation, std::to_string(rollout.bounds.most()));
    }
    WriteEvents events = scaling_events(*set);
    if (set->object.uid().empty()) {
      events.failure_reason = "ReplicaSetCreateError";
      events.failure_prefix =
          fmt::format("Failed to create new replica set \"{}\": ", wanted.name());
      plan.create(wanted);
    } else {
      plan.replace(set->object, wanted);
    }
    plan.with_events(std::move(events));
  }
  return plan;
}

void trim_history(const Rollout& rollout, const Object& deployment, Plan& plan) {
  const auto spec = Deployment(deployment).spec();
  if (!spec.has_revision_history_limit() || spec.revision_history_limit() < 0) return;
  std::vector<const ScaledSet*> history;
  for (const ScaledSet& set : rollout.old) {
    if (!set.object.is_deleting()) history.push_back(&set);
  }
  const std::int64_t excess = std::ssize(history) - spec.revision_history_limit();
  if (excess <= 0) return;
  std::ranges::stable_sort(history, {}, [](const ScaledSet* set) { return revision_of(*set); });
  const std::size_t writes_before = plan.writes().size();
  for (const ScaledSet* set : history | std::views::take(excess)) {
    const ReplicaSet typed(set->object);
    if (set->size == 0 && set->size_as_read() == 0 && typed.status().replicas() == 0 &&
        typed.status().observed_generation() >= typed.metadata().generation()) {
      plan.remove(set->object);
    }
  }
  // The cache may not yet show an undo to one of them, or a higher limit.
  if (plan.writes().size() > writes_before) plan.require_unchanged(deployment);
}

Plan roll_back(const Rollout& rollout, const Object& deployment, std::int64_t revision) {
  const bool is_to_last = revision == 0;
  if (is_to_last) {
    for (const ScaledSet& set : rollout.old) revision = std::max(revision, revision_of(set));
  }
  const std::vector<const ScaledSet*> sets = rollout.all();
  const auto found =
      std::ranges::find(sets, revision, [](const ScaledSet* set) { return revision_of(*set); });
  Object wanted = deployment.without({"metadata", "annotations", kRollbackAnnotation});
  Plan plan;
  if (revision == 0 || found == sets.end()) {
    plan.warn(deployment, "DeploymentRollbackRevisionNotFound",
              is_to_last ? "Unable to find last revision."
                         : "Unable to find the revision to rollback to.");
  } else if (const Value pod_template = template_without_hash((*found)->object); is_same_template(
                 pod_template, template_without_hash(deployment), Quantities::by_amount)) {
    plan.warn(
        deployment, "DeploymentRollbackTemplateUnchanged",
        fmt::format("The rollback revision contains the same template as current deployment \"{}\"",
                    deployment.name()));
  } else {
    for (const Member& annotation : deployment.annotations().members()) {
      if (stays_with_its_object(annotation.name())) continue;
      wanted = wanted.without({"metadata", "annotations", annotation.name()});
    }
    wanted = with_annotations_of(wanted, (*found)->object).with({"spec", "template"}, pod_template);
    plan.note(
        deployment, "DeploymentRollback",
        fmt::format("Rolled back deployment \"{}\" to revision {}", deployment.name(), revision));
  }
  plan.replace(deployment, wanted);
  return plan;
}

}  // namespace keelson::controller_manager
