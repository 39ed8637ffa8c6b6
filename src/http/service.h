#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "keelson/http/server.h"

#include "src/http/channel.h"
#include "src/http/head.h"
#include "src/http/incoming_body.h"

namespace keelson::http {

// What the connections of one server have in common. One loop.
struct Service {
  Task<Response> handle(Head head, std::shared_ptr<IncomingBody> body,
                        std::shared_ptr<const Peer> peer) const;
  Task<> until_draining();
  // Ends a little after draining begins, which gives a connection that was just accepted time to
  // send its request.
  Task<> until_too_late();

  ServerOptions options;
  Handler handler;
  TlsContext tls;
  // Counts the times that `tls` was replaced.
  std::uint64_t tls_version = 0;
  bool draining = false;
  Signal drain_begun;
};

// Who is at the other end of one connection. kube-apiserver verifies a client's certificate for
// each request. This gives the same answers, but verifies only when the answer may have changed.
// One loop. The service and the channel must outlive it.
class ConnectedPeer {
 public:
  ConnectedPeer(const Service* service, const Channel* channel, std::string address);

  const std::shared_ptr<const Peer>& current();
  bool has_only_refused_certificate() const {
    return peer_->is_certificate_refused && !peer_->certificate && !peer_->front_proxy_certificate;
  }

 private:
  const Service* service_;
  const Channel* channel_;
  std::shared_ptr<const Peer> peer_;
  std::uint64_t tls_version_ = 0;
  Timestamp valid_until_ = Timestamp::min();
};

// Each ends when the connection has. The service and the channel must outlive it.
Task<> serve_http1(Service* service, Channel* channel, std::string address);
Task<> serve_http2(Service* service, Channel* channel, std::string address);

Response refusal(int status, std::string_view why);
// The same, in the place of a handler.
Task<Response> refuse(int status, std::string why);

// A response on its way out. One that would break the protocol becomes a 500. One loop.
class Outgoing {
 public:
  struct Asked {
    bool head_only = false;
    bool upgrade = false;
  };

  Outgoing(Response response, Asked asked);

  const Head& head() const { return head_; }
  bool has_body() const { return has_body_; }
  // The next piece of the body, or an empty one at the end. It fails if the body does not match its
  // declared length.
  Task<Result<std::string_view>> next();
  std::unique_ptr<Tunnel> take_tunnel() { return std::move(tunnel_); }

 private:
  Head head_;
  bool has_body_ = false;
  Body body_;
  std::unique_ptr<Tunnel> tunnel_;
  std::string_view rest_;
  std::size_t total_ = 0;
  std::size_t spent_this_turn_ = 0;
};

}  // namespace keelson::http
