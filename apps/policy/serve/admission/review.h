#pragma once

#include <memory>
#include <vector>

#include "keelson/server/admission.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/admission/webhooks.h"
#include "apps/policy/serve/state/lookups.h"

// Decides one admission request, without I/O. Any thread.
namespace keelson::policy::serve {

Request request_of(const AdmissionRequest& admission, const ApiResources& api);

// Empty while the name has yet to be generated.
std::string_view reviewed_name(const Request& request);
// Which rules do not see the request.
Filtered filter_request(const Request& request, const WebhookRoute& route,
                        const Configuration& configuration);

// A plain value.
struct Review {
  std::shared_ptr<const PolicySet> policy_set;
  std::shared_ptr<const Settings> settings;
  WebhookRoute route;
  Request request;
  Filtered filtered = Filtered::no_rules;
  LookupResults lookups;
  // No policy is begun after this.
  Instant deadline = Instant::max();
  // It came to one of the webhooks that api_versions.h describes.
  bool is_for_conversions = false;
  // keelson itself made the request.
  bool is_own = false;

  // False for a rule that leaves this request to the review of another API version.
  bool concerns(const Rule& rule) const;
};

// A plain value, which points into the review's policy set.
struct Decision {
  // When there are any, nothing is decided: look them up and decide again.
  std::vector<ApiCall> wanted;
  // The deadline left some policies out, so only a refusal holds.
  bool is_cut_short = false;
  AdmissionVerdict verdict;
  // Of each policy that some rule of matched.
  std::vector<PolicyResult> results;
};

Decision decide(const Review& review);

// A failure or error that refuses the request.
bool refuses(const Review& review, const Policy& policy, const RuleResult& result);

}  // namespace keelson::policy::serve
