#pragma once

#include <memory>
#include <span>
#include <vector>

#include "keelson/controller/runtime.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

// The results that no scan can work out again: of reviews, and of the rules that generate objects
// or mutate existing ones. Each takes the place of the same rule's earlier result.
namespace keelson::policy::serve {

// Results for one object's report. A plain value.
struct ReportUpdate {
  // A Value can wait in a key's memory until the rule's writes have succeeded.
  static ReportUpdate from_value(const Value& value);
  Value to_value() const;

  // Only its identity.
  Object subject;
  std::vector<Value> entries;
  // These are added only where the rule has no result yet. That a mutation finds nothing left to do
  // must not hide that it was made.
  std::vector<Value> fallbacks;
};

// What one policy's results about a stored object add to reports. Any thread.
std::vector<ReportUpdate> report_updates(const Object& subject, const Policy& policy,
                                         std::span<const RuleResult> results,
                                         const ApiResources& api, const Settings& settings,
                                         Timestamp time);
// With one for each object. Any thread.
std::vector<ReportUpdate> merged_by_subject(std::vector<ReportUpdate> updates);

// Gives whether the report changed. It tries again, with backoff, unless the API server refuses the
// write. A report that is another program's is left alone, and that is logged and counted. Any
// replica may call it, and the pointers must outlive it.
Task<Result<bool>> update_report(Client client, Runtime* runtime, const Settings* settings,
                                 ReportUpdate update, int attempts = 5);
// Writes what arrives, in batches. It ends only by being dropped.
Task<> keep_updating_reports(Client client, Runtime* runtime, const Settings* settings,
                             Mailbox<ReportUpdate>* updates);
// For an update that is given up, or finds no room.
void count_dropped_report_update();

}  // namespace keelson::policy::serve
