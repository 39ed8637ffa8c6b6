#include "apps/controller_manager/secure_port.h"

#include <algorithm>
#include <filesystem>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"
#include "keelson/server/certificates.h"
#include "keelson/server/chain.h"

namespace keelson::controller_manager {
namespace {

constexpr Duration kCertificateCheckPeriod = 1min;

http::Response text_reply(int status, std::string body) {
  return {.status = status,
          .headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
          .body = std::move(body)};
}

http::Response page_at(std::string_view path, const Manager& manager) {
  if (path == "/healthz" || path == "/livez") return text_reply(200, "ok");
  if (path == "/metrics") return text_reply(200, metrics::render());
  if (path != "/readyz")
    return status_reply(404, "NotFound", "this port serves /healthz, /livez, /readyz and /metrics");
  const std::vector<std::string> unready = manager.unready();
  return unready.empty() ? text_reply(200, "ok")
                         : text_reply(503, "not ready: " + join(unready, ", ") + "\n");
}

Task<http::Response> authorized_page(const Call* call, const Manager* manager) {
  co_return page_at(call->attributes.target.path, *manager);
}

bool is_open(std::string_view path, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : path == pattern;
  });
}

Result<std::optional<Client>> reviewing_client(const Manager& manager,
                                               const SecurePortOptions& options) {
  if (options.authentication_kubeconfig != options.authorization_kubeconfig) {
    return fail("--authentication-kubeconfig and --authorization-kubeconfig must name one file");
  }
  if (options.authorization_kubeconfig.empty()) return std::nullopt;
  Result<ClusterConfig> config = ClusterConfig::load(options.authorization_kubeconfig);
  if (!config) return config.error().within("--authorization-kubeconfig");
  KEELSON_TRY(Client client, Client::make(*std::move(config), {.name = manager.options().name}));
  return client;
}

// Where there is only --cert-dir, this makes the files if they are missing, and names them.
Result<> prepare_certificate_files(SecurePortOptions& options, const ServingCertificate& made) {
  if (options.certificate_file.empty() != options.key_file.empty())
    return fail("--tls-cert-file and --tls-private-key-file go together");
  if (!options.certificate_file.empty() || options.certificate_folder.empty()) return {};
  options.certificate_file = options.certificate_folder + "/kube-controller-manager.crt";
  options.key_file = options.certificate_folder + "/kube-controller-manager.key";
  std::error_code ignored;
  if (std::filesystem::exists(options.certificate_file, ignored)) return {};
  std::filesystem::create_directories(options.certificate_folder, ignored);
  KEELSON_CHECK(write_file(options.key_file, made.key, 0600));
  return write_file(options.certificate_file, made.certificate + made.authorities);
}

Result<http::ServerTls> tls_from_flags(const SecurePortOptions& options,
                                       const ServingCertificate& made) {
  http::ServerTls tls{.certificate = made.certificate, .key = made.key};
  const std::string& version = options.min_version;
  if (version == "VersionTLS13") {
    tls.cipher_suites.emplace();
  } else if (!version.empty() && version != "VersionTLS12" && version != "VersionTLS11" &&
             version != "VersionTLS10") {
    return fail("--tls-min-version: {} is not VersionTLS10 to VersionTLS13", quote(version));
  } else if (!options.cipher_suites.empty()) {
    tls.cipher_suites = options.cipher_suites;
  }
  for (const std::string& suite : options.cipher_suites) {
    if (!suite.starts_with("TLS_"))
      return fail("--tls-cipher-suites: {} is not known", quote(suite));
  }
  return tls;
}

Result<> read_key_pair(const SecurePortOptions& options, http::ServerTls& tls) {
  if (options.certificate_file.empty()) return {};
  KEELSON_TRY(ServingCertificate own,
              read_certificate({options.certificate_file, options.key_file}));
  tls.certificate = std::move(own.certificate);
  tls.key = std::move(own.key);
  return {};
}

Result<> read_client_authorities(const SecurePortOptions& options, http::ServerTls& tls) {
  const std::string& file = options.client_authorities_file;
  if (file.empty()) return {};
  KEELSON_TRY(std::string authorities, read_file(file));
  if (!authorities.contains("-----BEGIN "))
    return fail("--client-ca-file {} is not in PEM format", quote(file));
  tls.client_authorities = std::move(authorities);
  return {};
}

struct SecurePort {
  Task<http::Response> answer(http::Incoming request) const {
    const std::string path = request.target.substr(0, request.target.find('?'));
    if (is_open(path, options.open_paths)) co_return page_at(path, *manager);
    if (chain) co_return co_await (*chain)(std::move(request));
    co_return status_reply(403, "Forbidden",
                           "nobody is authorized without --authorization-kubeconfig");
  }

  Task<Result<>> refresh_tls() {
    // A broken key pair must not keep an authority trusted that has been removed.
    http::ServerTls next = tls;
    const Result<> paired = read_key_pair(options, next);
    const Result<> trusted = read_client_authorities(options, next);
    if (reviewer && options.client_authorities_file.empty() && !options.skips_lookup) {
      const Result<Object> published = co_await reviewer->get(
          resources::config_maps(), Key("kube-system", "extension-apiserver-authentication"));
      if (published) {
        next.client_authorities = published->at({"data", "client-ca-file"}).as_string();
      } else {
        log::warning("cannot look up who signs client certificates",
                     {{"cause", published.error().message()}});
      }
    }
    KEELSON_CO_CHECK(server->replace_tls(next));
    tls = std::move(next);
    co_return trusted ? paired : trusted;
  }

  const Manager* manager;
  SecurePortOptions options;
  std::optional<Client> reviewer;
  std::optional<Chain> chain;
  http::ServerTls tls;
  std::unique_ptr<http::Server> server;
};

Task<Result<>> keep_serving(std::unique_ptr<SecurePort> port) {
  while (true) {
    if (const Result<> done = co_await port->refresh_tls(); !done)
      log::warning("keeping the last certificate", {{"cause", done.error().message()}});
    co_await sleep_for(kCertificateCheckPeriod);
  }
}

}  // namespace

std::vector<Flag> SecurePortOptions::flags() {
  return {{"bind-address", &bind_address, "The IP address of --secure-port"},
          {"secure-port", &port, "Where to serve /healthz and /metrics over HTTPS; 0 for nowhere"},
          {"tls-cert-file", &certificate_file,
           "The serving certificate; else one is made at the start"},
          {"tls-private-key-file", &key_file, "Its key"},
          {.name = "tls-cipher-suites",
           .target = &cipher_suites,
           .help = "Which of ECDHE with AES-GCM or ChaCha20 to serve in TLS 1.2; else all",
           .split_at_commas = true},
          {"tls-min-version", &min_version, "VersionTLS13, or an older one for TLS 1.2 too"},
          {"cert-dir", &certificate_folder, "Where a certificate that is made is kept"},
          {"client-ca-file", &client_authorities_file,
           "Accept the client certificates that these authorities signed; else the API server's"},
          {"authentication-kubeconfig", &authentication_kubeconfig,
           "For the reviews of callers' tokens"},
          {"authorization-kubeconfig", &authorization_kubeconfig,
           "For the reviews of callers' rights; the same file"},
          {"authentication-skip-lookup", &skips_lookup,
           "Without --client-ca-file, accept no client certificate"},
          {.name = "authorization-always-allow-paths",
           .target = &open_paths,
           .help = "The paths that are open to anyone; a * at the end matches the rest",
           .split_at_commas = true},
          {"authentication-token-webhook-cache-ttl", &access.token_lifetime,
           "How long the review of a token holds"},
          {"authorization-webhook-cache-authorized-ttl", &access.allow_lifetime,
           "How long a permission holds"},
          {"authorization-webhook-cache-unauthorized-ttl", &access.deny_lifetime,
           "How long a refusal holds"}};
}

Result<> serve_secure_port(Manager* manager, const SecurePortOptions& options) {
  if (options.port == 0) return {};
  auto port = std::make_unique<SecurePort>(manager, options);
  KEELSON_TRY(const ServingCertificate made,
              make_certificate({"localhost", "127.0.0.1"}, 24h * 365));
  KEELSON_CHECK(prepare_certificate_files(port->options, made));
  KEELSON_TRY(port->tls, tls_from_flags(options, made));
  KEELSON_CHECK(read_key_pair(port->options, port->tls));
  KEELSON_CHECK(read_client_authorities(port->options, port->tls));
  KEELSON_TRY(port->reviewer, reviewing_client(*manager, options));
  if (port->reviewer) {
    KEELSON_TRY(port->chain,
                Chain::make(*port->reviewer, {.access = options.access}, {},
                            [manager](Call* call) { return authorized_page(call, manager); }));
  }

  std::string host = options.bind_address;
  if (host == "0.0.0.0" || host == "::") host.clear();
  const std::string address =
      fmt::format("{}:{}", host.contains(':') ? "[" + host + "]" : host, options.port);
  const Result<http::Listener> listener = http::Listener::bind(address);
  if (!listener) return listener.error().within("--secure-port");
  KEELSON_TRY(port->server,
              http::Server::start(*listener, {.tls = port->tls, .max_connections = 512},
                                  [served = port.get()](http::Incoming request) {
                                    return served->answer(std::move(request));
                                  }));
  log::info("serving securely", {{"address", address}});
  manager->spawn(keep_serving(std::move(port)));
  return {};
}

}  // namespace keelson::controller_manager
