#pragma once

#include <vector>

#include "keelson/server/webhook.h"

#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

// What people's own text adds to the webhooks: Kyverno's ConfigMap, a ClusterPolicy's match
// conditions, and the wildcards of --exempt-namespaces. Any thread.
namespace keelson::policy::serve {

void add_webhook_settings(Webhook& webhook, const PolicySet& policy_set, const Settings& settings);

// The API server may refuse such text, and that must not keep every policy from coming into force.
// These are the webhooks to try then, in order, each list with less of it and so with fewer
// exemptions. keelson tests a policy's conditions itself in any case.
std::vector<std::vector<Webhook>> plainer_webhooks(const std::vector<Webhook>& webhooks);

}  // namespace keelson::policy::serve
