#include "apps/policy/serve/state/kyverno_metrics.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/image_outcomes.h"

namespace keelson::policy::serve {
namespace {

std::string_view boolean_label(bool value) { return value ? "true" : "false"; }

std::string_view rule_type_label(const Rule& rule) {
  if (is_about_images(rule)) return "imageVerify";
  if (rule.type() == RuleType::generate) return "generate";
  return rule.type() == RuleType::validate ? "validate" : "mutate";
}

// The labels that every series about a policy has.
struct PolicyLabels {
  explicit PolicyLabels(const Policy& policy)
      : name{"policy_name", policy.name},
        ns{"policy_namespace", policy.ns},
        type{"policy_type", policy.ns.empty() ? "cluster" : "namespaced"},
        background{"policy_background_mode", boolean_label(policy.background)} {
    if (policy.ns.empty() && !policy.is_cel_kind()) ns.value = "-";
    const auto enforces = [](const auto& rule) { return rule->traits().may_enforce; };
    if (std::ranges::any_of(policy.rules, enforces)) mode.value = "enforce";
  }

  metrics::Label name;
  metrics::Label ns;
  metrics::Label type;
  metrics::Label background;
  metrics::Label mode = {"policy_validation_mode", "audit"};
};

// Such as "kyverno_validating_policy". It is empty for a kind that Kyverno does not count.
std::string_view metric_prefix(const Policy& policy) {
  if (!policy.is_cel_kind()) return "kyverno_policy";
  if (policy.kind.ends_with("ImageValidatingPolicy")) return "kyverno_image_validating_policy";
  if (policy.kind.ends_with("ValidatingPolicy")) return "kyverno_validating_policy";
  if (policy.kind.ends_with("MutatingPolicy")) return "kyverno_mutating_policy";
  return policy.kind.ends_with("GeneratingPolicy") ? "kyverno_generating_policy" : "";
}

}  // namespace

void set_rule_info(const Policy& policy, bool is_ready, bool exists) {
  if (policy.is_cel_kind()) return;
  const PolicyLabels own(policy);
  for (const auto& rule : policy.rules) {
    metrics::Gauge("kyverno_policy_rule_info_total", "1 for each rule that exists, and then 0.",
                   {own.name,
                    own.ns,
                    own.type,
                    own.background,
                    own.mode,
                    {"rule_name", rule->name()},
                    {"rule_type", rule_type_label(*rule)},
                    {"status_ready", boolean_label(is_ready)}})
        .set(exists ? 1 : 0);
  }
}

void count_policy_change(const Policy& policy, std::string_view change) {
  if (policy.is_cel_kind()) return;
  const PolicyLabels own(policy);
  metrics::Counter(
      "kyverno_policy_changes_total", "Policies that were created, updated or deleted.",
      {own.name, own.ns, own.type, own.background, own.mode, {"policy_change_type", change}})
      .add();
}

void count_review(const Request& request, bool is_allowed, Duration elapsed) {
  const std::string operation = to_lower(operation_name(request.operation));
  const metrics::Labels labels = {{"resource_kind", request.resource.kind},
                                  {"resource_request_operation", operation},
                                  {"request_allowed", boolean_label(is_allowed)}};
  metrics::Counter("kyverno_admission_requests_total", "Reviews that got a verdict.", labels).add();
  metrics::Histogram("kyverno_admission_review_duration_seconds", "Time to reach a verdict.",
                     labels)
      .observe(to_seconds(elapsed));
}

ResultSeries::ResultSeries(const Policy& policy, const RuleResult& result, const Request& request) {
  const std::string prefix(metric_prefix(policy));
  if (prefix.empty()) return;
  const bool is_classic = !policy.is_cel_kind();
  const PolicyLabels own(policy);
  const std::string operation = to_lower(operation_name(request.operation));
  const metrics::Label cause = {
      is_classic ? "rule_execution_cause" : "execution_cause",
      request.requester.is_known() ? "admission_request" : "background_scan"};
  const metrics::Label rule = {"rule_name", result.rule->name()};
  const metrics::Label type = {"rule_type", rule_type_label(*result.rule)};
  results_ = metrics::Counter(prefix + "_results_total", "Results of rules.",
                              {own.name,
                               own.ns,
                               own.type,
                               own.background,
                               own.mode,
                               cause,
                               rule,
                               type,
                               {is_classic ? "rule_result" : "result", status_name(result.status)},
                               {"resource_kind", request.resource.kind},
                               {"resource_request_operation", operation}});
  seconds_ =
      metrics::Histogram(prefix + "_execution_duration_seconds", "Time that rules took.",
                         {own.name, own.ns, own.type, own.background, own.mode, cause, rule, type});
}

void ResultSeries::count(const PolicyResult& outcome) const {
  if (!results_ || !seconds_) return;
  results_->add();
  // Only a whole policy is timed, so its results share that time.
  seconds_->observe(to_seconds(outcome.elapsed) / static_cast<double>(outcome.rules.size()));
}

void count_results(const PolicyResult& outcome, const Request& request) {
  for (const RuleResult& result : outcome.rules) {
    ResultSeries(*outcome.policy, result, request).count(outcome);
  }
}

}  // namespace keelson::policy::serve
