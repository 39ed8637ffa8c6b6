#include "apps/policy/serve/admission/review_thread.h"

namespace keelson::policy::serve {

ReviewThread::ReviewThread(Client client, Runtime* runtime)
    : runtime_(runtime), output_(kMaxFollowUpBytes), follow_ups_(std::move(client), runtime) {}

Task<Result<>> ReviewThread::start(ClusterConfig config, WebhookOptions options, Settings settings,
                                   PolicyCache::Latest latest, Globals globals) {
  Mailbox<Result<Orders>> started(1);
  thread_ = std::make_unique<LoopThread>(
      &serve, std::move(config), std::move(options),
      AdmissionHandler::Links{.settings = std::make_shared<const Settings>(std::move(settings)),
                              .latest = std::move(latest),
                              .globals = std::move(globals),
                              .output = output_.sender()},
      started.sender());
  KEELSON_CO_TRY(orders_, co_await started.receive());
  taking_.spawn(take_output());
  co_return {};
}

Task<> ReviewThread::serve(ClusterConfig config, WebhookOptions options,
                           AdmissionHandler::Links links, Mailbox<Result<Orders>>::Sender started) {
  const Result<Client> client = Client::make(config, {.name = options.name});
  if (!client) {
    started.send(client.error());
    co_return;
  }
  AdmissionHandler handler(*client, std::move(links));
  const Reviewer reviewer = [&handler](AdmissionRequest request) {
    return handler.answer(std::move(request));
  };
  const auto server = co_await WebhookServer::start(*client, options, reviewer);
  if (!server) {
    started.send(server.error());
    co_return;
  }
  // A registration, and the order to drain.
  Mailbox<Order> orders(2);
  started.send(orders.sender());
  Scope obeying;
  while (true) obeying.spawn(obey(*server, co_await orders.receive()));
}

Task<> ReviewThread::obey(std::shared_ptr<WebhookServer> server, Order order) {
  Result<> outcome;
  if (order.webhooks) {
    outcome = co_await server->register_webhooks(*std::move(order.webhooks));
  } else {
    co_await server->drain();
  }
  order.reply.send(std::move(outcome));
}

Task<Result<>> ReviewThread::order(std::optional<std::vector<Webhook>> webhooks) {
  Mailbox<Result<>> reply(1);
  if (!orders_ || !orders_->send({std::move(webhooks), reply.sender()})) {
    co_return fail("reviews are not being served");
  }
  co_return co_await reply.receive();
}

Task<Result<>> ReviewThread::register_webhooks(std::vector<Webhook> webhooks) {
  return order(std::move(webhooks));
}

Task<> ReviewThread::drain(Duration timeout) {
  if (!co_await order(std::nullopt)) co_return;
  while (output_.has_item()) begin(co_await output_.receive());
  co_await with_deadline(now() + timeout, follow_ups_.join());
}

Task<> ReviewThread::take_output() {
  while (true) begin(co_await output_.receive());
}

void ReviewThread::begin(ReviewOutput output) {
  if (const Event* event = std::get_if<Event>(&output)) {
    runtime_->record(*event);
  } else if (!follow_ups_.add(std::get<FollowUpWork>(std::move(output)))) {
    count_dropped_follow_up();
  }
}

}  // namespace keelson::policy::serve
