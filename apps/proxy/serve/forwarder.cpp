#include "apps/proxy/serve/forwarder.h"

#include <algorithm>

#include "keelson/async/scope.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

namespace keelson::proxy {
namespace {

http::Headers end_to_end(const http::Headers& headers) {
  std::vector<std::string_view> dropped = {"connection",
                                           "keep-alive",
                                           "proxy-authenticate",
                                           "proxy-authorization",
                                           "proxy-connection",
                                           "te",
                                           "trailer",
                                           "transfer-encoding",
                                           "upgrade",
                                           "expect"};
  for (const std::string_view names : headers.all("connection")) {
    for (const std::string_view name : split(names, ',')) dropped.push_back(trim(name));
  }
  http::Headers kept;
  for (const auto& [name, text] : headers.fields()) {
    const auto is_this = [&](std::string_view other) { return equal_ignoring_case(name, other); };
    if (std::ranges::none_of(dropped, is_this)) kept.add(name, text);
  }
  return kept;
}

bool is_impersonation(std::string_view header) { return header.starts_with("impersonate-"); }

std::string_view host_of(std::string_view address) {
  if (address.starts_with('[')) return address.substr(1, address.find(']') - 1);
  return std::ranges::count(address, ':') == 1 ? address.substr(0, address.find(':')) : address;
}

// It keeps only where the cluster is and which authorities to trust.
ClusterConfig without_identity(const ClusterConfig& config) {
  ClusterConfig bare{.connection = config.connection, .authorities_file = config.authorities_file};
  bare.connection.tls.certificate.clear();
  bare.connection.tls.key.clear();
  return bare;
}

}  // namespace

struct Forwarder::Closing {
  bool has_begun = false;
  Signal begun;
};

class Forwarder::WatchBody final : public http::Body::Source {
 public:
  WatchBody(http::Body body, std::shared_ptr<Closing> closing)
      : body_(std::move(body)), closing_(std::move(closing)) {}

  Task<Result<std::string_view>> read() override { return race(until_closing(), body_.read()); }

 private:
  Task<Result<std::string_view>> until_closing() {
    while (!closing_->has_begun) co_await closing_->begun.wait();
    co_return Error("the proxy is stopping");
  }

  http::Body body_;
  std::shared_ptr<Closing> closing_;
};

http::Request stripped_request(const Call& call) {
  const http::Request& given = call.request;
  http::Request request{.method = given.method, .target = given.target, .body = given.body};
  const http::Headers passing = end_to_end(given.headers);
  for (const auto& [name, text] : passing.fields()) {
    if (name == "authorization" || is_impersonation(name) || name.starts_with("x-remote-"))
      continue;
    request.headers.add(name, text);
  }
  for (const std::string_view protocol : given.headers.all("upgrade")) {
    request.headers.add("upgrade", protocol);
  }
  request.headers.set("audit-id", call.audit_id);
  if (call.peer) {
    const std::string_view hops = passing.get("x-forwarded-for");
    request.headers.set("x-forwarded-for", fmt::format("{}{}{}", hops, hops.empty() ? "" : ", ",
                                                       host_of(call.peer->address)));
  }
  return request;
}

Result<> check_server_url(std::string_view text) {
  KEELSON_TRY(const http::Url url, http::Url::parse(text));
  // Over plain HTTP, callers' tokens would travel in the clear. With a user in the URL, callers
  // would get that user's rights.
  if (url.scheme != "https" || !url.user.empty()) {
    return fail("the cluster's URL must be https, and have no user in it");
  }
  return {};
}

Result<std::unique_ptr<Forwarder>> Forwarder::make(const ClusterConfig& config,
                                                   const std::optional<ApiServers>& servers) {
  for (const std::string& url : servers ? servers->urls : std::vector{config.connection.url}) {
    KEELSON_CHECK(check_server_url(url));
  }
  KEELSON_TRY(auto bare, connect_to_active(without_identity(config), servers));
  KEELSON_TRY(auto own, connect_to_active(config, servers));
  return std::unique_ptr<Forwarder>(new Forwarder(std::move(bare), std::move(own)));
}

Forwarder::Forwarder(std::shared_ptr<http::Transport> bare, std::shared_ptr<http::Transport> own)
    : bare_(std::move(bare)), own_(std::move(own)), closing_(std::make_shared<Closing>()) {}

Task<http::Response> Forwarder::forward(const Call* call) {
  if (call->credential == Call::Credential::certificate) {
    co_return co_await forward_as(call, *call->user);
  }
  http::Request request = stripped_request(*call);
  if (call->credential == Call::Credential::token) {
    request.headers.add("authorization", call->request.headers.get("authorization"));
  }
  for (const auto& [name, text] : call->request.headers.fields()) {
    if (is_impersonation(name)) request.headers.add(name, text);
  }
  // kube-apiserver closes an HTTP/2 connection after each anonymous request, under everyone else
  // who uses it. This header sends the request in HTTP/1.1.
  if (call->caller->is_in("system:unauthenticated"))
    request.headers.add("connection", "keep-alive");
  co_return pass_back(*call, co_await bare_->send(std::move(request)));
}

Task<http::Response> Forwarder::forward_as(const Call* call, UserInfo user) {
  // With an empty Impersonate-User, the server would run the request with the proxy's own rights.
  if (trim(user.name).empty()) co_return status_reply(401, "Unauthorized", "Unauthorized");
  http::Request request = stripped_request(*call);
  request.headers.add("impersonate-user", user.name);
  if (!user.uid.empty()) request.headers.add("impersonate-uid", user.uid);
  for (const std::string& group : user.groups) request.headers.add("impersonate-group", group);
  for (const Member& extra : user.extra.members()) {
    for (const Value& text : extra.value.items()) {
      request.headers.add("impersonate-extra-" + http::escape(extra.name()), text.as_string());
    }
  }
  co_return pass_back(*call, co_await own_->send(std::move(request)));
}

void Forwarder::end_watches() {
  closing_->has_begun = true;
  closing_->begun.notify();
}

http::Response Forwarder::pass_back(const Call& call, Result<http::Response> response) {
  if (!response) {
    if (now() >= quiet_until_) {
      quiet_until_ = now() + 5s;
      log::warning("cannot forward a request", {{"cause", response.error().message()}});
    }
    if (response.error().reason() == "Unsent") {
      return status_reply(503, "ServiceUnavailable", "the API server cannot be reached");
    }
    return status_reply(502, "InternalError",
                        "the API server gave no answer, and may have acted on the request");
  }
  http::Headers headers = end_to_end(response->headers);
  if (response->status == 101) headers.add("upgrade", response->headers.get("upgrade"));
  response->headers = std::move(headers);
  if (call.attributes.verb == "watch" && response->status == 200) {
    response->body = http::Body(std::make_unique<WatchBody>(std::move(response->body), closing_));
  }
  return *std::move(response);
}

}  // namespace keelson::proxy
