#include "apps/controller_manager/disruption/budget.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"
#include "keelson/controller/conditions.h"
#include "keelson/types/policy_v1.h"

#include "apps/controller_manager/workloads/amount.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/status.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

using types::policy_v1::PodDisruptionBudget;

constexpr std::string_view kDisruptionAllowed = "DisruptionAllowed";
constexpr std::string_view kBudgetLabelIndex = "selected label";
// How long after the API server has allowed an eviction the Pod's deletion is still expected.
constexpr std::int64_t kEvictionSeconds = 120;

Result<LabelSelector> budget_selector(const Object& budget) {
  return LabelSelector::from_value(PodDisruptionBudget(budget).spec().selector().value());
}

bool is_relative_to_scale(const Object& budget) {
  const auto spec = PodDisruptionBudget(budget).spec();
  return !spec.max_unavailable().is_null() || spec.min_available().is_string();
}

std::string budget_term(std::string_view ns, std::string_view label, std::string_view value) {
  return fmt::format("{} {}={}", ns, label, value);
}

// A selector is filed under the one of its matchLabels with the longest value, which is likely the
// rarest. One without matchLabels is filed under the empty label.
std::vector<std::string> budget_terms(const Object& budget) {
  const auto selector = PodDisruptionBudget(budget).spec().selector();
  if (!selector.exists()) return {};
  const auto labels = selector.match_labels().members();
  if (labels.empty()) return {budget_term(budget.ns(), "", "")};
  const Member& longest = *std::ranges::max_element(
      labels, {}, [](const Member& label) { return label.value.as_string().size(); });
  return {budget_term(budget.ns(), longest.name(), longest.value.as_string())};
}

// The API server refuses to evict a Pod that has two budgets. One such Pod for each other budget
// gets a warning.
void warn_of_overlaps(const Object& budget, const std::vector<Object>& pods, const View& view,
                      Plan& plan) {
  std::set<std::pair<std::string_view, std::string_view>> labels{{"", ""}};
  for (const Object& pod : pods) {
    for (const Member& label : pod.labels().members())
      labels.emplace(label.name(), label.value.as_string());
  }
  for (const auto& [label, value] : labels) {
    for (const Object& other : view.find(PodDisruptionBudget::resource(), kBudgetLabelIndex,
                                         budget_term(budget.ns(), label, value))) {
      if (other.name() == budget.name()) continue;
      const Result<LabelSelector> selector = budget_selector(other);
      const auto shared = std::ranges::find_if(
          pods, [&](const Object& pod) { return selector && selector->matches(pod.labels()); });
      if (shared == pods.end()) continue;
      plan.warn(*shared, "MultiplePodDisruptionBudgets",
                fmt::format("the Pod cannot be evicted, since both {} and {} select it",
                            quote(std::min(budget.name(), other.name())),
                            quote(std::max(budget.name(), other.name()))));
    }
  }
}

struct Expected {
  std::int64_t pods = 0;
  std::int64_t healthy = 0;
};

Result<Expected> expected_by(const Object& budget, const BudgetInputs& inputs) {
  KEELSON_TRY(const OwnerScales scales, inputs.scales);
  const auto spec = PodDisruptionBudget(budget).spec();
  if (!is_relative_to_scale(budget)) {
    if (spec.min_available().is_null()) return Expected();
    return Expected{std::ssize(inputs.pods), spec.min_available().as_integer()};
  }
  const std::int64_t total = scales.total();
  const bool is_ceiling = !spec.max_unavailable().is_null();
  KEELSON_TRY(
      const std::int64_t count,
      pods_in(is_ceiling ? spec.max_unavailable() : spec.min_available(), total, Rounding::up));
  return Expected{total, is_ceiling ? std::max<std::int64_t>(total - count, 0) : count};
}

Value with_allowance(const Value& status, std::int64_t allowed, std::string_view reason,
                     std::string_view message, Timestamp now) {
  Value condition = Value::map({{"type", kDisruptionAllowed},
                                {"status", allowed > 0 ? "True" : "False"},
                                {"reason", reason},
                                {"message", message}});
  condition =
      with_count(condition, "observedGeneration", status["observedGeneration"].as_integer());
  return status.with("disruptionsAllowed", allowed)
      .with("conditions", with_condition(status["conditions"], condition, now));
}

// The counts stay as they were. So do the words of a failure that another process found, which may
// name another of the Pods.
Plan plan_no_disruptions(const Object& budget, const Error& error, bool has_failed_to_ask,
                         const View& view) {
  const auto stored = PodDisruptionBudget(budget).status();
  const bool is_reported = std::ranges::any_of(stored.conditions(), [](auto condition) {
    return condition.type() == kDisruptionAllowed && condition.reason() == "SyncFailed";
  });
  const bool is_news = !view.remembered().is_null() && view.remembered() != Value(error.message());
  Plan plan;
  if (!is_reported || is_news || stored.disruptions_allowed() != 0) {
    plan.replace_status(
        budget, with_allowance(stored.value(), 0, "SyncFailed", error.message(), view.time()));
  }
  plan.remember(error.message());
  if (!budget_selector(budget))
    return std::move(plan.warn(budget, "NoPods", "Failed to get pods: " + error.message()));
  // No watch tells when a request would succeed.
  if (has_failed_to_ask) plan.requeue_after(10s);
  return std::move(
      plan.warn(budget, "CalculateExpectedPodCountFailed",
                "Failed to calculate the number of expected pods: " + error.message()));
}

}  // namespace

BudgetInputs BudgetInputs::read(const Object& budget, const View& view) {
  // A missing selector matches nothing, and an empty one everything.
  if (!PodDisruptionBudget(budget).spec().selector().exists()) return {};
  const Result<LabelSelector> selector = budget_selector(budget);
  if (!selector) return {.scales = selector.error().within("spec.selector")};
  BudgetInputs inputs{.pods = view.list(resources::pods(), budget.ns(), *selector)};
  if (is_relative_to_scale(budget)) inputs.scales = OwnerScales::of(inputs.pods, view);
  return inputs;
}

Index budget_label_index() {
  return {.name = std::string(kBudgetLabelIndex), .terms = budget_terms};
}

// The API server lowers disruptionsAllowed at each eviction. The write names the version that was
// read, so it cannot undo that.
Plan plan_budget(const Object& budget, const BudgetInputs& inputs, const View& view) {
  const Result<Expected> expected = expected_by(budget, inputs);
  if (!expected) {
    const Error& error = expected.error();
    return plan_no_disruptions(budget, error, !inputs.scales && error.code() != 404, view);
  }
  const PodDisruptionBudget typed(budget);
  const Timestamp now = view.time();
  Plan plan;
  std::int64_t healthy = 0;
  std::vector<Member> being_evicted;
  for (const Object& pod : inputs.pods) {
    if (pod.is_deleting()) continue;
    if (const Value* evicted = typed.status().disrupted_pods().find(pod.name())) {
      const Timestamp overdue =
          seconds_after(time_in(evicted->as_string()).value_or(Timestamp()), kEvictionSeconds);
      if (overdue > now) {
        being_evicted.push_back({pod.name(), *evicted});
        plan.requeue_after(overdue - now);
        continue;
      }
      plan.warn(pod, "NotDeleted",
                fmt::format("its eviction was allowed by {}, but it was not deleted",
                            quote(budget.name())));
    }
    if (is_ready(pod)) ++healthy;
  }

  const std::int64_t allowed =
      expected->pods > 0 ? std::max<std::int64_t>(healthy - expected->healthy, 0) : 0;
  Value status = typed.status()
                     .value()
                     .with("currentHealthy", healthy)
                     .with("desiredHealthy", expected->healthy)
                     .with("expectedPods", expected->pods)
                     .without("disruptedPods");
  if (!being_evicted.empty()) status = status.with("disruptedPods", Value::map(being_evicted));
  status = with_count(status, "observedGeneration", typed.metadata().generation());
  status =
      with_allowance(status, allowed, allowed > 0 ? "SufficientPods" : "InsufficientPods", "", now);
  plan.replace_status(budget, status).remember("");

  if (inputs.pods.empty() && !plan.writes().empty())
    plan.note(budget, "NoPods", "No matching pods found");
  if (inputs.scales->has_unmanaged_pods) {
    plan.warn(budget, "UnmanagedPods",
              "some of its Pods have no controller, so they are missing from expectedPods: give "
              "spec.minAvailable as a number to count them");
  }
  if (allowed == 0) {
    plan.waiting_for(fmt::format("more than {} of its Pods to be healthy, where {} are now",
                                 expected->healthy, healthy));
  }
  warn_of_overlaps(budget, inputs.pods, view, plan);
  return plan;
}

}  // namespace keelson::controller_manager
