#pragma once

#include <memory>
#include <optional>
#include <vector>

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
  struct Order {
    // Without any, it is to drain.
    std::optional<std::vector<Webhook>> webhooks;
    Mailbox<Result<>>::Sender reply;
  };
  using Orders = Mailbox<Order>::Sender;

  static Task<> serve(ClusterConfig config, WebhookOptions options, AdmissionHandler::Links links,
                      Mailbox<Result<Orders>>::Sender started);
  static Task<> obey(std::shared_ptr<WebhookServer> server, Order order);
  Task<Result<>> order(std::optional<std::vector<Webhook>> webhooks);
  Task<> take_output();
  void begin(ReviewOutput output);

  Runtime* runtime_;
  Mailbox<ReviewOutput> output_;
  std::optional<Orders> orders_;
  std::unique_ptr<LoopThread> thread_;
  FollowUpQueue follow_ups_;
  Scope taking_;
};

}  // namespace keelson::policy::serve
