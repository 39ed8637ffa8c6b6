#include "src/http/dialer.h"

#include "keelson/base/text.h"

#include "src/http/address.h"
#include "src/http/head.h"
#include "src/http/proxy_choice.h"
#include "src/http/proxy_tunnel.h"
#include "src/http/socket.h"

namespace keelson::http {
namespace {

Result<Url> parse_server(std::string_view text) {
  KEELSON_TRY(Url url, Url::parse(text));
  if (url.scheme != "http" && url.scheme != "https") {
    return fail("the scheme must be http or https, not {}", url.scheme);
  }
  if (url.target.contains('?')) return fail("it must not have a query");
  while (url.target.ends_with('/')) url.target.pop_back();
  return url;
}

std::string basic_login(const Url& url) {
  return "Basic " + encode_base64(url.user + ":" + url.password);
}

}  // namespace

Result<std::unique_ptr<Dialer>> Dialer::make(ClientOptions options) {
  auto dialer = std::make_unique<Dialer>();
  Result<Url> server = parse_server(options.url);
  if (!server) return server.error().within("the server's URL");
  dialer->server_ = *server;
  const bool usual_port = server->port == (dialer->is_secure() ? 443 : 80);
  dialer->authority_ =
      join_address(server->host, usual_port ? std::nullopt : std::optional(server->port));
  KEELSON_TRY(dialer->proxy_,
              choose_proxy(*server, options.proxy_url, ProxyEnvironment::of_process()));
  if (dialer->proxy_ && !dialer->proxy_->user.empty()) {
    options.proxy_headers.set("proxy-authorization", basic_login(*dialer->proxy_));
  }
  KEELSON_CHECK(check_headers(options.proxy_headers));
  KEELSON_CHECK(dialer->load_tls(options.tls));
  dialer->options_ = std::move(options);
  return dialer;
}

Result<> Dialer::load_tls(const ClientTls& tls) {
  if (!is_secure() && (!proxy_ || proxy_->scheme != "https")) return {};
  KEELSON_TRY(tls_, TlsContext::for_client(tls));
  return {};
}

Result<bool> Dialer::replace_tls(ClientTls tls) {
  if (tls == options_.tls) return false;
  KEELSON_CHECK(load_tls(tls));
  options_.tls = std::move(tls);
  return true;
}

bool Dialer::forwards_requests() const {
  return !is_secure() && proxy_ && proxy_->scheme.starts_with("http");
}

void Dialer::address(Request& request) const {
  request.target.insert(0, server_.target);
  if (!server_.user.empty() && !request.headers.contains("authorization")) {
    request.headers.add("authorization", basic_login(server_));
  }
  if (!forwards_requests()) return;
  request.target.insert(0, "http://" + authority_);
  for (const auto& [name, value] : options_.proxy_headers.fields()) {
    request.headers.set(name, value);
  }
}

Task<Result<>> Dialer::secure(Channel* channel, std::string name, Offer offer) {
  KEELSON_CO_TRY(TlsSession session, tls_.connect(name, offer));
  co_return co_await with_timeout(options_.handshake_timeout, channel->secure(std::move(session)));
}

Task<Result<>> Dialer::pass_proxy(Channel* channel, Url proxy) {
  if (proxy.scheme.starts_with("socks"))
    co_return co_await tunnel_by_socks(channel, server_, proxy);
  if (proxy.scheme == "https") KEELSON_CO_CHECK(co_await secure(channel, proxy.host, Offer::http1));
  if (forwards_requests()) co_return {};
  co_return co_await tunnel_by_connect(channel, server_, options_.proxy_headers);
}

Task<Result<std::unique_ptr<Channel>>> Dialer::open(Offer offer) {
  const Url first = proxy_.value_or(server_);
  const std::string via = "the proxy " + join_address(first.host, first.port);
  Result<Descriptor> socket =
      co_await connect_socket(&resolver_, first.host, first.port, options_.dial_timeout);
  if (!socket) co_return proxy_ ? socket.error().within(via) : socket.error();
  auto channel = std::make_unique<Channel>(*std::move(socket));
  if (proxy_) {
    const Result<> passed =
        co_await with_timeout(options_.dial_timeout, pass_proxy(channel.get(), first));
    if (!passed) co_return passed.error().within(via);
  }
  if (is_secure()) {
    const std::string& name = options_.tls.server_name;
    const Result<> secured =
        co_await secure(channel.get(), name.empty() ? server_.host : name, offer);
    if (!secured) co_return secured.error().within("TLS handshake with " + authority_);
  }
  co_return channel;
}

Task<Result<std::unique_ptr<Channel>>> Dialer::dial(Offer offer) {
  auto channel = co_await open(offer);
  if (!channel) co_return Error(channel.error().message(), "Unsent");
  co_return channel;
}

}  // namespace keelson::http
