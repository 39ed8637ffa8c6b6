#pragma once

#include <vector>

#include "keelson/controller/plan.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// Whether keelson wrote this Event. Scanning it could make another, and so on without end.
bool is_own_event(const Object& object);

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
