#pragma once

#include <vector>

#include "keelson/async/serving_thread.h"
#include "keelson/server/webhook.h"

#include "apps/policy/serve/admission/admission_handler.h"

namespace keelson::policy::serve {

// Serves reviews on a thread of its own, so that none waits for a scan, a background rule or a
// long list. What follows from them is done on the caller's loop. One loop.
class ReviewThread {
 public:
  using OneLoop = void;

  ReviewThread(Client client, Runtime* runtime);

  // The others need this to have succeeded. The policy cache has a policy set.
  Task<Result<>> start(ClusterConfig config, WebhookOptions options, Settings settings,
                       PolicyCache::Latest latest, Globals globals);
  Task<Result<>> register_webhooks(std::vector<Webhook> webhooks);
  // Ends when the reviews in hand have, and what follows from them has or `timeout` is over.
  Task<> drain(Duration timeout);

 private:
  class Service;

  Task<> take_output();
  void begin(ReviewOutput output);

  Runtime* runtime_;
  Mailbox<ReviewOutput> output_;
  ServingThread<std::vector<Webhook>> thread_;
  FollowUpQueue follow_ups_;
  Scope taking_;
};

}  // namespace keelson::policy::serve
