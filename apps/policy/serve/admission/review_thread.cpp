#include "apps/policy/serve/admission/review_thread.h"

#include <memory>

namespace keelson::policy::serve {

// All that the review thread owns. Its one command is the set of webhooks to register.
class ReviewThread::Service {
 public:
  Task<Result<>> start(ClusterConfig config, WebhookOptions options,
                       AdmissionHandler::Links links) {
    KEELSON_CO_TRY(const Client client, Client::make(config, {.name = options.name}));
    handler_ = std::make_unique<AdmissionHandler>(client, std::move(links));
    const Reviewer reviewer = [this](AdmissionRequest request) {
      return handler_->answer(std::move(request));
    };
    KEELSON_CO_TRY(server_, co_await WebhookServer::start(client, options, reviewer));
    co_return Result<>();
  }

  Task<Result<>> handle(std::vector<Webhook> webhooks) {
    return server_->register_webhooks(std::move(webhooks));
  }

  Task<> drain() { return server_->drain(); }

 private:
  std::unique_ptr<AdmissionHandler> handler_;
  std::shared_ptr<WebhookServer> server_;
};

ReviewThread::ReviewThread(Client client, Runtime* runtime)
    : runtime_(runtime), output_(kMaxFollowUpBytes), follow_ups_(std::move(client), runtime) {}

Task<Result<>> ReviewThread::start(ClusterConfig config, WebhookOptions options, Settings settings,
                                   PolicyCache::Latest latest, Globals globals) {
  AdmissionHandler::Links links{.settings = std::make_shared<const Settings>(std::move(settings)),
                                .latest = std::move(latest),
                                .globals = std::move(globals),
                                .output = output_.sender()};
  KEELSON_CO_CHECK(
      co_await thread_.start<Service>(std::move(config), std::move(options), std::move(links)));
  taking_.spawn(take_output());
  co_return {};
}

Task<Result<>> ReviewThread::register_webhooks(std::vector<Webhook> webhooks) {
  return thread_.call(std::move(webhooks));
}

Task<> ReviewThread::drain(Duration timeout) {
  if (!co_await thread_.drain()) co_return;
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
