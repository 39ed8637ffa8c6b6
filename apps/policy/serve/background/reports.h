#pragma once

#include <string>

#include "keelson/base/metrics.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/background/reconcile_context.h"

// The controllers that keep reports. They leave alone what report_updates.h has put there, for as
// long as its rule exists.
namespace keelson::policy::serve {

// For the key of an object: scans it.
Result<Plan> plan_scan(const Key& key, ReconcileContext& context);
// Whether a cached report has results of rules that are gone.
bool needs_pruning(const Object& report, const BackgroundRules& background);
// For the key of a report: drops those results.
Result<Plan> plan_pruning(const Key& key, ReconcileContext& context);

// The result's message, unless it may quote a Secret.
std::string public_message(std::string_view kind, const RuleResult& result);
metrics::Counter result_counter(const Policy& policy, const RuleResult& result,
                                std::string_view cause);

}  // namespace keelson::policy::serve
