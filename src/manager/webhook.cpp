#include "keelson/manager/webhook.h"

#include "keelson/base/log.h"

namespace keelson {
namespace {

Task<> drain_webhooks(std::shared_ptr<WebhookServer> server) { co_await server->drain(); }

}  // namespace

Task<Result<>> serve_webhooks(Manager* manager, WebhookOptions options,
                              std::vector<Webhook> webhooks, Reviewer reviewer) {
  if (manager->options().dry_run) {
    log::info("a dry run serves no webhooks");
    co_return {};
  }
  if (options.name.empty()) options.name = manager->options().name;
  if (options.ns.empty()) options.ns = manager->config().default_namespace;
  KEELSON_CO_TRY(
      const std::shared_ptr<WebhookServer> server,
      co_await WebhookServer::start(manager->client(), std::move(options), std::move(reviewer)));
  manager->on_stop(drain_webhooks(server));
  co_return co_await server->register_webhooks(std::move(webhooks));
}

}  // namespace keelson
