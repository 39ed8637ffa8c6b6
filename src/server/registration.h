#pragma once

#include <string>
#include <vector>

#include "keelson/server/webhook.h"

namespace keelson {

// The names by which the API server calls the webhook.
Result<std::vector<std::string>> webhook_hosts(const WebhookOptions& options);

// Makes the cluster's two configurations hold these webhooks, trusting `authorities`.
Task<Result<>> apply_webhook_configurations(Client client, WebhookOptions options,
                                            std::vector<Webhook> webhooks, std::string authorities);

}  // namespace keelson
