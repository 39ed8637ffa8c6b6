#include "apps/policy/serve/status/health.h"

#include <algorithm>

namespace keelson::policy::serve {

std::string PolicyHealth::admission_problem() const {
  return entry.policy ? webhook_problem : entry.problem;
}

std::string PolicyHealth::problem() const {
  if (std::string problem = admission_problem(); !problem.empty()) return problem;
  if (!lookup_problem.empty()) return lookup_problem;
  const std::string for_rules = describe_needs(lacking, Need::Purpose::rules);
  const std::string for_reports = describe_needs(lacking, Need::Purpose::reports);
  if (for_rules.empty() && for_reports.empty()) return {};
  if (!review_problem.empty()) return review_problem;
  if (for_rules.empty()) {
    return fmt::format(
        "its rules run, but scans and reports need keelson's account to be allowed to {}",
        for_reports);
  }
  return fmt::format("its rules need keelson's account to be allowed to {}{}{}", for_rules,
                     for_reports.empty() ? "" : "; and its reports, to ", for_reports);
}

bool PolicyHealth::has_broken_rules() const {
  return !admission_problem().empty() || !lookup_problem.empty() ||
         std::ranges::count(lacking, Need::Purpose::rules, &Need::purpose) > 0;
}

std::string_view PolicyHealth::cause() const {
  if (!entry.policy) return "invalid";
  if (!webhook_problem.empty()) return "webhooks";
  return problem().empty() ? "" : "rights";
}

const PolicyHealth* Health::of(const Object& policy) const {
  const auto found = policies.find(policy.uid());
  if (found == policies.end() || !has_same_content(found->second->entry.object, policy)) {
    return nullptr;
  }
  return found->second.get();
}

std::size_t Health::revision_of(std::string_view uid) const {
  const auto found = policies.find(uid);
  return found != policies.end() ? found->second->revision : 0;
}

}  // namespace keelson::policy::serve
