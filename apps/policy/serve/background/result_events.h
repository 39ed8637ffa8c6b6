#pragma once

#include <string>
#include <vector>

#include "keelson/controller/plan.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// Whether keelson wrote this Event. Scanning it could make another, and so on without end.
bool is_own_event(const Object& object);

// The policy as an Event refers to it.
Object policy_object(const Policy& policy, const Settings& settings);

// What a PolicyError Event says of a generate or mutate-existing rule.
std::string rule_error(const Policy& policy, const Rule& rule, std::string_view cause);

// Makes the Events that tell of one object's results, as the settings want them. None quotes a
// Secret. Any thread; what it points to must outlive it.
struct ResultEvents {
  // After a scan that changed the object's report.
  std::vector<Event> of_scan(const PolicyResult& outcome) const;
  // After a review that let the request through.
  std::vector<Event> of_allowed(const PolicyResult& outcome) const;
  // For a result that refused the request.
  std::vector<Event> of_refusal(const Policy& policy, const RuleResult& result) const;

  Object subject;
  const PolicySet* policy_set = nullptr;
  const Settings* settings = nullptr;
};

}  // namespace keelson::policy::serve
