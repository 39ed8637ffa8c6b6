#pragma once

#include <optional>
#include <span>
#include <vector>

#include "keelson/cache/cache.h"
#include "keelson/controller/plan.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

// Each object has one report, which is named by its uid and is deleted with it. Any thread.
namespace keelson::policy::serve {

// Whether the settings want reports, and the cluster serves their kinds.
bool has_reports(const Settings& settings, const ApiResources& api);
// Whether the settings and the policy's labels let the rule's results into reports.
bool is_reported(const Settings& settings, const Policy& policy, const Rule& rule);
bool is_reportable(const Resource& resource);

Resource report_resource_for(const Object& subject, const Settings& settings);
Key report_key(const Object& subject);

// Names a rule's result, of which a report has one. The CEL kinds have one for the whole policy.
std::size_t result_id(const Policy& policy, const Rule& rule);

// What a cache keeps of one result. A plain value.
struct ResultDigest {
  static ResultDigest of(const Value& entry);

  friend bool operator==(const ResultDigest&, const ResultDigest&) = default;

  std::size_t id = 0;
  // Of all but its time.
  std::size_t content = 0;
  // It is of a ValidatingAdmissionPolicy or a MutatingAdmissionPolicy.
  bool is_of_kubernetes = false;
};

CacheOptions report_cache(const Resource& resource);
// Of a report in such a cache.
std::span<const ResultDigest> digests_of(const Object& cached);

// The entry for a report's `results`, or nothing if the settings leave it out. It quotes no Secret.
std::optional<Value> entry_for(const Object& subject, const Policy& policy,
                               const RuleResult& result, const Settings& settings, Timestamp time);

// Creates the subject's report, or gives the present one these results. With none it is deleted.
Plan write_report(const Object& subject, const std::optional<Object>& report,
                  std::vector<Value> entries, const Settings& settings);

}  // namespace keelson::policy::serve
