#include "apps/policy/serve/admission/review_thread.h"

#include <memory>

#include "keelson/base/log.h"

#include "apps/policy/serve/admission/webhook_settings.h"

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
    const Result<> written = co_await server_->register_webhooks(webhooks);
    if (written || written.error().code() != 422) co_return written;
    for (std::vector<Webhook>& plainer : plainer_webhooks(webhooks)) {
      if (!co_await server_->register_webhooks(std::move(plainer))) continue;
      log::warning(
          "the API server refuses a policy's match conditions or the ConfigMap's webhook settings, "
          "so the webhooks go without them",
          {{"cause", written.error().message()}});
      co_return {};
    }
    co_return written;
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
