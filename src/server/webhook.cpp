#include "keelson/server/webhook.h"

#include <algorithm>

#include "keelson/async/scope.h"
#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"

#include "src/server/registration.h"

namespace keelson {
namespace {

constexpr Duration kFileCheckPeriod = 2s;
constexpr Duration kSecretCheckPeriod = 10s;
constexpr Duration kRegistrationPeriod = 50s;
// How long API servers get to see a new caBundle before its certificate is served.
constexpr Duration kTrustDelay = 1s;

Result<std::string> read_client_authorities(const std::string& file) {
  if (file.empty()) return std::string();
  KEELSON_TRY(std::string authorities, read_file(file));
  if (!authorities.contains("-----BEGIN CERTIFICATE-----"))
    return fail("{} has no certificate in PEM format", file);
  return authorities;
}

Task<http::Response> refuse_caller(int status, std::string_view why) {
  metrics::Counter("keelson_webhook_refused_callers_total",
                   "Requests without a client certificate that the webhook accepts.")
      .add();
  co_return http::Response{.status = status, .body = std::string(why)};
}

http::Handler for_clients(std::vector<std::string> names, http::Handler handler) {
  return [names = std::move(names), handler = std::move(handler)](http::Incoming incoming) {
    const auto& certificate = incoming.peer->certificate;
    if (!certificate) return refuse_caller(401, "a client certificate is required");
    if (!names.empty() && std::ranges::count(names, certificate->common_name) == 0)
      return refuse_caller(403, "the client certificate has another name than those allowed");
    return handler(std::move(incoming));
  };
}

}  // namespace

struct WebhookServer::State {
  bool uses_files() const { return !options.files.certificate.empty(); }

  Task<Result<ServingCertificate>> fetch_certificate() const {
    if (uses_files()) co_return read_certificate(options.files);
    co_return co_await keep_certificate(client, secret);
  }

  // One at a time, so that an older list never overwrites a newer one.
  Task<Result<>> write_registration() {
    const Semaphore::Permit permit = co_await writing.acquire();
    if (!webhooks) co_return {};
    const std::uint64_t writing_version = version;
    register_at = now();
    KEELSON_CO_CHECK(
        co_await apply_webhook_configurations(client, options, *webhooks, authorities));
    registered_version = writing_version;
    register_at = now() + kRegistrationPeriod;
    co_return {};
  }

  // The caBundle is updated before a new certificate is served, so that API servers already trust
  // it.
  Task<Result<>> refresh() {
    const Result<ServingCertificate> latest = co_await fetch_certificate();
    const bool trust_changed = latest && latest->authorities != authorities;
    if (trust_changed) authorities = latest->authorities;
    Result<> written;
    if (trust_changed || now() >= register_at) written = co_await write_registration();
    if (!latest) co_return latest.error();
    // A bad file of clients' authorities must not hold up the renewal of the serving certificate.
    const Result<std::string> clients = read_client_authorities(options.client_ca_file);
    if (!clients) written = clients.error();
    const http::ServerTls wanted{.certificate = latest->certificate,
                                 .key = latest->key,
                                 .client_authorities = clients.value_or(tls.client_authorities)};
    if (wanted != tls) {
      if (trust_changed && authorities.contains(served.authorities))
        co_await sleep_for(kTrustDelay);
      KEELSON_CO_CHECK(server->replace_tls(wanted));
      tls = wanted;
    }
    if (latest->certificate != served.certificate) {
      log::info("serving a new certificate", {{"expires", format_timestamp(latest->not_after)}});
    }
    note_served(*latest);
    co_return written;
  }

  void note_served(const ServingCertificate& certificate) {
    served = certificate;
    metrics::Gauge("keelson_webhook_certificate_expiry_timestamp_seconds",
                   "When the webhook's serving certificate expires.", {{"name", options.name}})
        .set(to_seconds(served.not_after.time_since_epoch()));
  }

  Task<> keep_current() {
    const Duration period =
        uses_files() ? kFileCheckPeriod : std::min(kSecretCheckPeriod, secret.lifetime / 100);
    std::string last_problem;
    for (;;) {
      co_await sleep_for(period);
      const Result<> refreshed = co_await refresh();
      const std::string problem = refreshed ? "" : refreshed.error().message();
      if (!refreshed && problem != last_problem) {
        log::warning("cannot keep the webhook's certificate or registration; trying again",
                     {{"error", problem}});
      }
      last_problem = problem;
    }
  }

  Client client;
  WebhookOptions options;
  CertificateSecret secret;
  std::uint16_t port = 0;
  ServingCertificate served;
  http::ServerTls tls;
  std::string authorities;
  std::optional<std::vector<Webhook>> webhooks;
  // Counts the lists of webhooks that were given.
  std::uint64_t version = 0;
  std::uint64_t registered_version = 0;
  Instant register_at = Instant::max();
  Semaphore writing{1};
  std::unique_ptr<http::Server> server;
  Scope scope;
};

WebhookServer::WebhookServer(std::unique_ptr<State> state) : state_(std::move(state)) {}
WebhookServer::~WebhookServer() = default;

Task<Result<std::shared_ptr<WebhookServer>>> WebhookServer::start(Client client,
                                                                  WebhookOptions options,
                                                                  Reviewer reviewer) {
  if (options.name.empty()) co_return fail("a webhook server needs a name");
  if (options.files.certificate.empty() != options.files.key.empty()) {
    co_return fail("a webhook's certificate file and key file must be given together");
  }
  if (options.files.certificate.empty() && options.ns.empty()) {
    co_return fail("a webhook needs certificate files, or a namespace for its Secret");
  }
  if (!options.client_names.empty() && options.client_ca_file.empty()) {
    co_return fail("a webhook's client names need a file of their authorities");
  }
  if (options.certificate_lifetime < 10s) co_return fail("a certificate must last at least 10s");
  KEELSON_CO_TRY(std::vector<std::string> hosts, webhook_hosts(options));
  KEELSON_CO_TRY(const http::Listener listener, http::Listener::bind(options.listen));

  std::unique_ptr<State> state(new State{.client = std::move(client),
                                         .options = options,
                                         .secret = {.key = Key(options.ns, options.name + "-tls"),
                                                    .hosts = std::move(hosts),
                                                    .lifetime = options.certificate_lifetime},
                                         .port = listener.port()});
  KEELSON_CO_TRY(const ServingCertificate first, co_await state->fetch_certificate());
  KEELSON_CO_TRY(std::string clients, read_client_authorities(options.client_ca_file));
  state->tls = {
      .certificate = first.certificate, .key = first.key, .client_authorities = std::move(clients)};
  http::Handler handler = admission_handler(std::move(reviewer));
  if (!options.client_ca_file.empty())
    handler = for_clients(options.client_names, std::move(handler));
  KEELSON_CO_TRY(state->server,
                 http::Server::start(listener, {.tls = state->tls}, std::move(handler)));
  state->authorities = first.authorities;
  state->note_served(first);
  state->scope.spawn(state->keep_current());
  co_return std::shared_ptr<WebhookServer>(new WebhookServer(std::move(state)));
}

Task<Result<>> WebhookServer::register_webhooks(std::vector<Webhook> webhooks) {
  state_->webhooks = std::move(webhooks);
  ++state_->version;
  state_->register_at = now();
  co_return co_await state_->write_registration();
}

bool WebhookServer::is_registered() const {
  return state_->webhooks && state_->registered_version == state_->version;
}

std::uint16_t WebhookServer::port() const { return state_->port; }

Task<> WebhookServer::drain() {
  state_->scope.cancel();
  co_await state_->server->drain();
}

}  // namespace keelson
