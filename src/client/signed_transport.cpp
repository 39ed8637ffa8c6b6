#include "src/client/signed_transport.h"

#include <algorithm>

#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"

namespace keelson::detail {
namespace {

// The kubelet replaces a token two minutes or more before it expires.
constexpr Duration kRereadFilesAfter = 50s;
// However many requests fail, files are read and a failing plugin is run at most this often.
constexpr Duration kLeastRefreshPause = 1s;

Result<std::string> read_credential_file(const std::string& path) {
  KEELSON_TRY(std::string text, read_file(path));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (trim(text).empty()) return fail("{} is empty", path);
  return text;
}

Result<std::string> current_token(const ClusterConfig& config) {
  if (config.token_file.empty()) return checked_token(config.token);
  KEELSON_TRY(const std::string text, read_credential_file(config.token_file));
  Result<std::string> token = checked_token(text);
  if (!token) return token.error().within(config.token_file);
  return token;
}

Result<http::ClientTls> current_tls(const ClusterConfig& config) {
  http::ClientTls tls = config.connection.tls;
  for (const auto& [path, pem] : {std::pair(&config.authorities_file, &tls.authorities),
                                  std::pair(&config.certificate_file, &tls.certificate),
                                  std::pair(&config.key_file, &tls.key)}) {
    if (path->empty()) continue;
    KEELSON_TRY(*pem, read_credential_file(*path));
    if (!pem->contains("-----BEGIN ")) return fail("{} is not in PEM format", *path);
  }
  return tls;
}

Error naming_tls_files(const ClusterConfig& config, const Error& error) {
  std::vector<std::string> paths = {config.authorities_file, config.certificate_file,
                                    config.key_file};
  std::erase(paths, "");
  return paths.empty() ? error : error.within("with " + join(paths, ", "));
}

bool has_fixed_credentials(const ClusterConfig& config) {
  return !config.token.empty() || !config.token_file.empty() || !config.certificate_file.empty() ||
         !config.connection.tls.certificate.empty() || config.headers.contains("authorization");
}

ClusterConfig without_credentials(ClusterConfig config) {
  if (has_fixed_credentials(config) || !config.exec.is_null()) {
    log::warning("the credentials are not sent, because the server's URL is not https");
  }
  config.headers.remove("authorization");
  config.connection.tls = {};
  return {.connection = std::move(config.connection), .headers = std::move(config.headers)};
}

void warn_of_stale_file(const Error& error) {
  log::warning("keeping the last good credentials", {{"cause", error.message()}});
}

}  // namespace

Result<std::string> checked_token(std::string_view text) {
  text = trim(text);
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte > '~'; })) {
    return Error("the token has a line break or another character that is not printable ASCII");
  }
  return std::string(text);
}

Result<SignedTransport::Connection> SignedTransport::connect_by_http(http::ClientOptions options) {
  KEELSON_TRY(const std::shared_ptr<http::Client> client, http::Client::make(std::move(options)));
  return Connection{client,
                    [client](http::ClientTls tls) { return client->replace_tls(std::move(tls)); }};
}

Result<std::shared_ptr<SignedTransport>> SignedTransport::make(ClusterConfig config,
                                                               const Connect& connect) {
  KEELSON_TRY(const http::Url url, http::Url::parse(config.connection.url));
  if (url.scheme != "https") config = without_credentials(std::move(config));
  KEELSON_TRY(config.token, current_token(config));
  KEELSON_TRY(config.connection.tls, current_tls(config));
  std::optional<ExecPlugin> plugin;
  if (!config.exec.is_null() && !has_fixed_credentials(config)) {
    KEELSON_TRY(plugin, ExecPlugin::parse(config.exec));
  }
  Result<Connection> connection = connect(config.connection);
  if (!connection) return naming_tls_files(config, connection.error());
  return std::make_shared<SignedTransport>(std::move(config), std::move(plugin),
                                           *std::move(connection), connect);
}

SignedTransport::SignedTransport(ClusterConfig config, std::optional<ExecPlugin> plugin,
                                 Connection connection, Connect connect)
    : config_(std::move(config)),
      plugin_(std::move(plugin)),
      connection_(std::move(connection)),
      connect_(std::move(connect)) {}

Result<std::shared_ptr<http::Transport>> SignedTransport::anonymous() {
  if (anonymous_) return anonymous_;
  KEELSON_TRY(const http::Url url, http::Url::parse(config_.connection.url));
  if (url.scheme != "https") return Error("a token is sent only to a server whose URL is https");
  ClusterConfig config{.connection = config_.connection,
                       .authorities_file = config_.authorities_file};
  config.connection.tls.certificate.clear();
  config.connection.tls.key.clear();
  for (const http::Headers::Field& field : config_.headers.fields()) {
    if (field.name != "authorization" && !field.name.starts_with("impersonate-")) {
      config.headers.add(field.name, field.value);
    }
  }
  KEELSON_TRY(anonymous_, make(std::move(config), connect_));
  return anonymous_;
}

Task<Result<http::Response>> SignedTransport::send(http::Request request) {
  if (now() - files_read_ >= (files_in_doubt_ ? kLeastRefreshPause : kRereadFilesAfter)) {
    reread_files();
  }
  if (plugin_ && now() >= plugin_due_) {
    if (plugin_run_.size() == 0) plugin_run_.spawn(run_plugin());
    // The run is not this request's own, so that cancelling one request does not fail the others.
    co_await plugin_run_.join();
  }
  if (!plugin_outcome_) co_return Error(plugin_outcome_.error().message(), "Unsent");

  const bool is_ours = !request.headers.contains("authorization");
  const Instant signed_with = plugin_ended_;
  sign(request.headers);
  Result<http::Response> response = co_await connection_.transport->send(std::move(request));
  const bool refused = response && response->status == 401 && is_ours;
  if (refused || !response) files_in_doubt_ = true;
  if (refused && signed_with == plugin_ended_) plugin_due_ = Instant::min();
  co_return std::move(response);
}

void SignedTransport::sign(http::Headers& headers) const {
  const bool has_authorization = headers.contains("authorization");
  // Mixing two impersonations would give one user the groups of the other.
  const bool impersonates = headers.contains("impersonate-user");
  for (const http::Headers::Field& field : config_.headers.fields()) {
    if (has_authorization && field.name == "authorization") continue;
    if (impersonates && field.name.starts_with("impersonate-")) continue;
    headers.add(field.name, field.value);
  }
  if (!has_authorization && !config_.token.empty()) {
    headers.set("authorization", "Bearer " + config_.token);
  }
}

void SignedTransport::reread_files() {
  files_read_ = now();
  files_in_doubt_ = false;
  if (Result<std::string> token = current_token(config_)) {
    config_.token = *std::move(token);
  } else {
    warn_of_stale_file(token.error());
  }
  Result<http::ClientTls> tls = current_tls(config_);
  const Result<> replaced = tls ? use_tls(*std::move(tls)) : tls.error();
  if (!replaced) warn_of_stale_file(naming_tls_files(config_, replaced.error()));
}

Result<> SignedTransport::use_tls(http::ClientTls tls) {
  if (tls == config_.connection.tls) return {};
  KEELSON_CHECK(connection_.replace_tls(tls));
  config_.connection.tls = std::move(tls);
  return {};
}

Task<> SignedTransport::run_plugin() {
  if (!plugin_) co_return;
  Result<ExecCredential> credential = co_await plugin_->run(config_.connection);
  plugin_ended_ = now();
  plugin_outcome_ = credential ? accept(*std::move(credential)) : credential.error();
  if (!plugin_outcome_) plugin_due_ = now() + kLeastRefreshPause;
}

Result<> SignedTransport::accept(ExecCredential credential) {
  KEELSON_TRY(std::string token, checked_token(credential.token));
  http::ClientTls tls = config_.connection.tls;
  tls.certificate = std::move(credential.certificate);
  tls.key = std::move(credential.key);
  if (const Result<> used = use_tls(std::move(tls)); !used) {
    return used.error().within("the exec plugin's certificate");
  }
  config_.token = std::move(token);
  plugin_due_ = Instant::max();
  if (credential.expiry) {
    // The plugin runs again a little early, so that a credential does not expire during a request.
    const Timestamp present = std::chrono::system_clock::now();
    const Duration left = std::clamp(*credential.expiry, present, present + 24h * 365) - present;
    plugin_due_ = now() + std::max<Duration>(left - 10s, kLeastRefreshPause);
  }
  return {};
}

}  // namespace keelson::detail
