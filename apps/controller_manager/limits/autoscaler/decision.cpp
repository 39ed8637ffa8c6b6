#include "apps/controller_manager/limits/autoscaler/decision.h"

#include <algorithm>
#include <array>

#include "keelson/types/autoscaling_v1.h"

#include "apps/controller_manager/limits/autoscaler/proposal.h"
#include "apps/controller_manager/limits/quantities.h"

namespace keelson::controller_manager::limits {
namespace {

using types::autoscaling_v2::HorizontalPodAutoscaler;

struct RestraintText {
  std::string_view reason;
  std::string_view message;
  std::string_view awaited;
};

constexpr auto kRestraintTexts = std::to_array<RestraintText>({
    {"ReadyForNewScale", "recommended size matches current size"},
    {"ScaleDownStabilized",
     "recent recommendations were higher than current one, applying the highest recent "
     "recommendation",
     "the stabilization window to pass before it scales down"},
    {"ScaleUpStabilized",
     "recent recommendations were lower than current one, applying the lowest recent "
     "recommendation",
     "the stabilization window to pass before it scales up"},
    {"DesiredWithinRange", "the desired count is within the acceptable range"},
    {"ScaleUpLimit", "the desired replica count is increasing faster than the maximum scale rate",
     "its policies to allow more replicas"},
    {"ScaleDownLimit", "the desired replica count is decreasing faster than the maximum scale rate",
     "its policies to allow fewer replicas"},
    {"TooManyReplicas", "the desired replica count is more than the maximum replica count",
     "a higher maxReplicas"},
    {"TooFewReplicas", "the desired replica count is less than the minimum replica count"},
});

const RestraintText& text_for(std::string_view reason) {
  return *std::ranges::find(kRestraintTexts, reason, &RestraintText::reason);
}

// The proposal for the most replicas, if it may be acted on.
std::optional<Proposal> recommend(const Object& autoscaler, const ScaleTarget& target,
                                  const std::vector<Result<Value>>& answers, Report& report) {
  const auto metrics = HorizontalPodAutoscaler(autoscaler).spec().metrics();
  std::optional<Proposal> largest;
  std::vector<Error> failures;
  std::vector<Value> statuses;
  for (std::size_t at = 0; at < answers.size(); ++at) {
    const Result<Proposal> proposal =
        Proposal::of(metrics[at], answers[at], target, autoscaler.ns());
    // kubectl pairs these with the spec's metrics by their position.
    statuses.push_back(proposal ? proposal->status : Value::map({{"type", ""}}));
    if (!proposal) {
      failures.push_back(proposal.error());
      report.warn(proposal.error().reason(), proposal.error().message());
    } else if (!largest || largest->replicas == 0 || proposal->replicas > largest->replicas) {
      largest = *proposal;
    }
  }
  report.set_current(target.replicas, statuses);
  if (largest && (failures.empty() || largest->replicas >= target.replicas)) return largest;
  const Error first =
      failures.empty() ? Error("it has no metric", "InvalidMetricSourceType") : failures.front();
  report.set(kScalingActive, false, first.reason(),
             "the HPA was unable to compute the replica count: " + first.message());
  report.warn("FailedComputeMetricsReplicas",
              fmt::format("invalid metrics ({} invalid out of {}), first error is: {}",
                          failures.size(), answers.size(), first.message()));
  return std::nullopt;
}

// While the seed makes no difference to the size, it does not change the conditions either.
// Otherwise each restart would rewrite the status of every idle autoscaler, and again five minutes
// later.
Restraint restrain(const Restraint::Inputs& inputs, ScalingHistory history, const Report& report) {
  const Restraint seeded = Restraint::of(inputs, history);
  history.seed.reset();
  history.inherited_change.reset();
  const Restraint unseeded = Restraint::of(inputs, history);
  const bool is_as_stored = unseeded.stabilization == report.stored_reason(kAbleToScale) &&
                            unseeded.limit == report.stored_reason(kScalingLimited);
  return is_as_stored && unseeded.replicas == seeded.replicas ? unseeded : seeded;
}

}  // namespace

ScaleTarget scale_target_of(const Object& autoscaler, const Value& scale,
                            const LimitSettings& settings, Timestamp now) {
  const auto behavior = HorizontalPodAutoscaler(autoscaler).spec().behavior();
  const auto tolerance_of = [&](types::autoscaling_v2::HPAScalingRules rules) {
    const std::optional<Quantity> own = quantity_in(rules.tolerance());
    return own ? own->to_real() : settings.tolerance;
  };
  const types::autoscaling_v1::Scale typed(scale);
  return {.replicas = typed.spec().replicas(),
          .observed_replicas = typed.status().replicas(),
          .now = now,
          .tolerance_down = tolerance_of(behavior.scale_down()),
          .tolerance_up = tolerance_of(behavior.scale_up()),
          .cpu_initialization_period = settings.cpu_initialization_period,
          .initial_readiness_delay = settings.initial_readiness_delay};
}

std::optional<Decision> decide_by_bounds(const Object& autoscaler, std::int64_t current,
                                         Report& report) {
  const auto spec = HorizontalPodAutoscaler(autoscaler).spec();
  const std::int64_t least = spec.min_replicas(1);
  if (least <= current && current <= spec.max_replicas()) return std::nullopt;
  report.set_current(current, {});
  if (current == 0) {
    report.set(kScalingActive, false, "ScalingDisabled",
               "scaling is disabled since the replica count of the target is zero");
    return Decision{.awaited = "someone to scale its target up from zero"};
  }
  if (current < least) return Decision{least, "Current number of replicas below Spec.MinReplicas"};
  return Decision{spec.max_replicas(), "Current number of replicas above Spec.MaxReplicas"};
}

std::optional<Decision> decide_by_metrics(const Object& autoscaler, const ScaleTarget& target,
                                          const std::vector<Result<Value>>& answers,
                                          Duration default_window, ScalingHistory& history,
                                          Report& report) {
  const std::optional<Proposal> proposal = recommend(autoscaler, target, answers, report);
  if (!proposal) return std::nullopt;
  report.set(kScalingActive, true, "ValidMetricFound",
             "the HPA was able to successfully calculate a replica count from " + proposal->source);
  const Restraint restraint = restrain({.spec = HorizontalPodAutoscaler(autoscaler).spec(),
                                        .current = target.replicas,
                                        .recommended = proposal->replicas,
                                        .now = target.now,
                                        .default_window = default_window},
                                       history, report);
  history.add_recommendation({target.now, proposal->replicas}, default_window);

  const RestraintText& stabilization = text_for(restraint.stabilization);
  const RestraintText& limit = text_for(restraint.limit);
  report.set(kAbleToScale, true, stabilization.reason, stabilization.message);
  report.set(kScalingLimited, limit.reason != Restraint().limit, limit.reason, limit.message);
  Decision decision{.replicas = restraint.replicas,
                    .awaited = limit.awaited.empty() ? stabilization.awaited : limit.awaited};
  if (proposal->replicas > target.replicas) decision.reason = proposal->source + " above target";
  if (proposal->replicas < target.replicas) decision.reason = "All metrics below target";
  return decision;
}

}  // namespace keelson::controller_manager::limits
