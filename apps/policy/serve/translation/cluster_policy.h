#pragma once

#include "apps/policy/serve/translation/translation.h"

namespace keelson::policy::serve {

// translate() for a ClusterPolicy, with the exceptions that name its rule. The binding's spec lacks
// the policyName.
Translation translate_cluster_policy(const Policy& policy, const TranslationInput& input);

// Such as "skip generating ValidatingAdmissionPolicy: not enabled.".
Translation declined(const Policy& policy, std::string_view why);

}  // namespace keelson::policy::serve
