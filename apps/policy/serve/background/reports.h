#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/base/metrics.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/background/reconcile_context.h"

// Each object has one report, which is named by its uid and is deleted with it.
namespace keelson::policy::serve {

// Keeps a digest in place of each report's results.
CacheOptions report_cache(const Resource& resource);
Key report_key(const Object& subject);
bool is_reportable(const Value& object, const ApiResources& api);

// For the key of an object: scans it.
Result<Plan> plan_scan(const Key& key, ReconcileContext& context);
// For the key of a report that no scan keeps: drops the results of rules that are gone.
Result<Plan> plan_pruning(const Key& key, ReconcileContext& context);
// Puts a review's results in place of earlier ones of the same rules. `report` is whole.
Plan report_review(const Object& subject, const std::vector<PolicyResult>& results,
                   const std::optional<Object>& report, Timestamp time);

// The result's message, unless it may quote a Secret.
std::string public_message(std::string_view kind, const RuleResult& result);
metrics::Counter result_counter(const Policy& policy, const RuleResult& result,
                                std::string_view cause);

}  // namespace keelson::policy::serve
