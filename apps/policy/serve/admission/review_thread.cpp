#include "apps/policy/serve/admission/review_thread.h"

namespace keelson::policy::serve {

ReviewThread::ReviewThread(Client client, Runtime* runtime)
    : runtime_(runtime), aftermath_(kMaxSequelBytes), sequels_(std::move(client), runtime) {}

Task<Result<>> ReviewThread::start(ClusterConfig config, WebhookOptions options, Settings settings,
                                   Keeper::Feed feed, Globals globals) {
  Mailbox<Result<Orders>> started(1);
  thread_ = std::make_unique<LoopThread>(
      &serve, std::move(config), std::move(options),
      Admitter::Links{.settings = std::make_shared<const Settings>(std::move(settings)),
                      .feed = std::move(feed),
                      .globals = std::move(globals),
                      .aftermath = aftermath_.sender()},
      started.sender());
  KEELSON_CO_TRY(orders_, co_await started.receive());
  taking_.spawn(take_aftermath());
  co_return {};
}

Task<> ReviewThread::serve(ClusterConfig config, WebhookOptions options, Admitter::Links links,
                           Mailbox<Result<Orders>>::Sender started) {
  const Result<Client> client = Client::make(config, {.name = options.name});
  if (!client) {
    started.send(client.error());
    co_return;
  }
  Admitter admitter(*client, std::move(links));
  const Reviewer reviewer = [&admitter](AdmissionRequest request) {
    return admitter.answer(std::move(request));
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

Task<> ReviewThread::drain(Duration patience) {
  if (!co_await order(std::nullopt)) co_return;
  while (aftermath_.has_item()) begin(co_await aftermath_.receive());
  co_await with_deadline(now() + patience, sequels_.join());
}

Task<> ReviewThread::take_aftermath() {
  while (true) begin(co_await aftermath_.receive());
}

void ReviewThread::begin(Aftermath aftermath) {
  if (const Notice* notice = std::get_if<Notice>(&aftermath)) {
    runtime_->tell(*notice);
  } else if (!sequels_.add(std::get<Sequel>(std::move(aftermath)))) {
    count_dropped_sequel();
  }
}

}  // namespace keelson::policy::serve
