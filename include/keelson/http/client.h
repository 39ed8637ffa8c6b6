#pragma once

#include <memory>
#include <string>

#include "keelson/base/time.h"
#include "keelson/http/message.h"

namespace keelson::http {

// A plain value. Certificates and keys are PEM.
struct ClientTls {
  // Empty trusts the system's authorities.
  std::string authorities;
  std::string certificate;
  std::string key;
  // The name to verify, when it is not the URL's host.
  std::string server_name;
  bool skip_verification = false;

  friend bool operator==(const ClientTls&, const ClientTls&) = default;
};

struct ClientOptions {
  // http or https. Its path, if any, goes before every request's.
  std::string url;
  ClientTls tls;
  // An http, https or socks5 URL. Empty obeys HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
  std::string proxy_url;
  // Sent with a proxy's CONNECT.
  Headers proxy_headers;
  Duration dial_timeout = 30s;
  Duration handshake_timeout = 10s;
  // An HTTP/2 connection that is silent this long is pinged, and closed if no answer comes in time.
  Duration ping_after = 30s;
  Duration ping_timeout = 15s;
};

// The connections to one server: HTTP/2 when it offers that, else HTTP/1.1. A request with an
// Upgrade header gets an HTTP/1.1 connection of its own. One loop. Responses may outlive it, but
// then fail.
class Client final : public Transport {
 public:
  using OneLoop = void;

  // Checks the options; it dials when first asked to send.
  static Result<std::unique_ptr<Client>> make(ClientOptions options);
  ~Client() override;

  // A request that the server refuses without reading it (GOAWAY, REFUSED_STREAM) is retried a few
  // times.
  Task<Result<Response>> send(Request request) override;
  // For rotated certificates. If they differ from the current ones, the open connections are
  // closed.
  Result<> replace_tls(ClientTls tls);

 private:
  struct State;
  explicit Client(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

}  // namespace keelson::http
