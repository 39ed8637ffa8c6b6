#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keelson/base/time.h"
#include "keelson/http/message.h"

namespace keelson::http {

// Who is at the other end of a connection, when a request arrives. Immutable: any thread.
struct Peer {
  // The subject of a client certificate.
  struct Certificate {
    std::string common_name;
    std::vector<std::string> organizations;
    Timestamp not_after;
    // Kubernetes' attribute for a user's UID, each time that it occurs.
    std::vector<std::string> uids;
    // The SHA-256 digest of the certificate, in lower-case hexadecimal.
    std::string fingerprint;
  };

  std::string address;
  // Set if `client_authorities` vouch for the certificate now.
  std::optional<Certificate> certificate;
  // Set if `front_proxy_authorities` do.
  std::optional<Certificate> front_proxy_certificate;
  // The client showed a certificate, and one of those two sets of authorities does not accept it.
  bool is_certificate_refused = false;
};

// A request that a server received. One loop.
struct Incoming {
  using OneLoop = void;

  std::string method;
  // The path and query, as sent.
  std::string target;
  Headers headers;
  Body body;
  std::shared_ptr<const Peer> peer;
};

// Its task, and later its response's body, is dropped when the caller disconnects. If the body
// fails, the response is cut off, so that the caller cannot mistake it for a complete one.
using Handler = std::function<Task<Response>(Incoming)>;

// A plain value, in PEM.
struct ServerTls {
  std::string certificate;
  std::string key;
  // When set, clients are asked for a certificate. The handshake succeeds whatever they show, and
  // each request's Peer says whether these authorities accept it.
  std::string client_authorities;
  // When set, TLS 1.2 has only those of its suites that are named here, as IANA names them. With
  // none left, only TLS 1.3 is served.
  std::optional<std::vector<std::string>> cipher_suites;
  // Like `client_authorities`, for proxies that name their callers in headers.
  std::string front_proxy_authorities;

  friend bool operator==(const ServerTls&, const ServerTls&) = default;
};

// A bound socket. Any thread: servers on several loops may accept from copies of one.
class Listener {
 public:
  // "host:port", "[::1]:port" or ":port" for every address. Port 0 takes a free one. It raises
  // the process's limit of open files as far as it may.
  static Result<Listener> bind(std::string_view address);

  std::uint16_t port() const;

 private:
  friend class Server;
  struct State;
  std::shared_ptr<const State> state_;
};

struct ServerOptions {
  // Without TLS the server speaks only HTTP/1.1. With TLS it speaks HTTP/2 too.
  std::optional<ServerTls> tls;
  // The limit for this loop. Further connections are closed at once.
  std::size_t max_connections = 20'000;
  std::size_t max_streams = 250;
  std::size_t max_header_bytes = 64U << 10U;
  // For the TLS handshake, and for a request's header once it has begun.
  Duration header_timeout = 10s;
  // Between requests, and between the bytes of a request's body.
  Duration idle_timeout = 90s;
  // A caller that takes no byte of a response for this long is cut off.
  Duration write_timeout = 30s;
};

// Serves from the moment it is made until it is dropped. One loop.
class Server {
 public:
  using OneLoop = void;

  static Result<std::unique_ptr<Server>> start(Listener listener, ServerOptions options,
                                               Handler handler);
  ~Server();

  // New connections get the new certificate. Open ones are not disturbed, but their next requests
  // are checked against the new authorities.
  Result<> replace_tls(ServerTls tls);
  // Stops accepting connections, tells clients to close theirs, and ends when the requests in
  // flight have.
  Task<> drain();

 private:
  struct State;
  explicit Server(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace keelson::http
