#pragma once

#include <optional>

#include "keelson/base/metrics.h"
#include "keelson/base/time.h"

#include "apps/policy/engine/evaluation.h"

// The metrics that Kyverno's Grafana dashboard reads, under Kyverno's names. They have no label for
// an object's namespace, so their number follows the policies and not the cluster. Any thread.
namespace keelson::policy::serve {

// The series that count one result of a rule. Finding them costs about as much as running the rule,
// so they are kept for later results with the same status, kind and operation.
class ResultSeries {
 public:
  ResultSeries(const Policy& policy, const RuleResult& result, const Request& request);

  // `outcome` is the one that has the result.
  void count(const PolicyResult& outcome) const;

 private:
  std::optional<metrics::Counter> results_;
  std::optional<metrics::Histogram> seconds_;
};

void count_review(const Request& request, bool is_allowed, Duration elapsed);
// A request without a requester is a scan's, or a background rule's.
void count_results(const PolicyResult& outcome, const Request& request);
// As in Kyverno, these two count only ClusterPolicies and Policies.
void set_rule_info(const Policy& policy, bool is_ready, bool exists);
// `change` is "created", "updated" or "deleted".
void count_policy_change(const Policy& policy, std::string_view change);

}  // namespace keelson::policy::serve
