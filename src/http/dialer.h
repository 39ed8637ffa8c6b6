#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keelson/async/threads.h"
#include "keelson/http/client.h"
#include "keelson/http/url.h"

#include "src/http/channel.h"

namespace keelson::http {

// Opens channels to one server: through its proxy, if it has one, and with TLS. One loop.
class Dialer {
 public:
  static Result<std::unique_ptr<Dialer>> make(ClientOptions options);

  // Errors have the reason "Unsent".
  Task<Result<std::unique_ptr<Channel>>> dial(Offer offer);
  // Returns whether anything changed.
  Result<bool> replace_tls(ClientTls tls);

  const ClientOptions& options() const { return options_; }
  bool is_secure() const { return server_.scheme == "https"; }
  // For the Host header.
  const std::string& authority() const { return authority_; }
  // Adds the path and the user of the server's URL, and what a forwarding proxy needs.
  void address(Request& request) const;

 private:
  // Plain HTTP is handed to an HTTP proxy request by request, as many refuse to tunnel it.
  bool forwards_requests() const;
  Result<> load_tls(const ClientTls& tls);
  Task<Result<>> secure(Channel* channel, std::string name, Offer offer);
  Task<Result<>> pass_proxy(Channel* channel, Url proxy);
  Task<Result<std::unique_ptr<Channel>>> open(Offer offer);

  ClientOptions options_;
  Url server_;
  std::string authority_;
  std::optional<Url> proxy_;
  TlsContext tls_;
  Pool resolver_{2};
};

}  // namespace keelson::http
