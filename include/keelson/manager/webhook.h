#pragma once

#include <vector>

#include "keelson/manager/manager.h"
#include "keelson/server/webhook.h"

namespace keelson {

// Serves and registers admission webhooks on every replica, for as long as the program runs. Call
// it from the set-up function. The options' `name` and `ns` default to the manager's own.
//
//   co_return co_await serve_webhooks(
//       manager, {}, {{.name = "sites.example.com", .resources = {sites}}}, review_with(check));
//
// With `dry_run` it does nothing, as a webhook cannot be tried without being registered.
Task<Result<>> serve_webhooks(Manager* manager, WebhookOptions options,
                              std::vector<Webhook> webhooks, Reviewer reviewer);

}  // namespace keelson
