#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/status/rights.h"

namespace keelson::policy::serve {

// What keeps one policy from working, if anything does. It is shared as a constant: any thread.
struct PolicyHealth {
  // Why it is not Ready; empty when it is.
  std::string problem() const;
  // Why requests may not reach it; empty when they do.
  std::string admission_problem() const;
  // Whether more is at stake than its reports.
  bool has_broken_rules() const;
  // "invalid", "webhooks" or "rights"; empty when it is Ready.
  std::string_view cause() const;

  PolicySet::Entry entry;
  // Why the webhooks that it needs could not be registered.
  std::string webhook_problem;
  // OutsideLookups::problem.
  std::string lookup_problem;
  // What its rules were seen to need, beyond what its text tells.
  std::vector<Need> observed;
  std::vector<Need> lacking;
  // Why `lacking` could not be confirmed.
  std::string review_problem;
  // Differs whenever this does.
  std::size_t revision = 0;
};

// It is shared as a constant: any thread.
struct Health {
  // nullptr until this version of the policy has been judged.
  const PolicyHealth* of(const Object& policy) const;
  std::size_t revision_of(std::string_view uid) const;

  // By uid.
  std::map<std::string, std::shared_ptr<const PolicyHealth>, std::less<>> policies;
};

}  // namespace keelson::policy::serve
