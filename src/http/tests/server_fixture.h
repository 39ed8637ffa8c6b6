#pragma once

#include <gtest/gtest.h>

#include "keelson/http/server.h"
#include "keelson/testing/certificates.h"

#include "src/http/channel.h"
#include "src/http/tests/conversation.h"

namespace keelson::http {

enum class Dialect : std::uint8_t { plain_http1, secure_http1, http2 };

// What the handlers have done.
struct Tally {
  int requests = 0;
  // Handlers and bodies that exist now.
  int alive = 0;
  std::size_t bytes_made = 0;
  bool gate_open = false;
  Signal gate;
};

// A loop, and a server on it with these paths:
//   /echo     the request's body        /fields   its method, target and header
//   /who      its client certificate    /address  its peer's address
//   /gate     answers when it is open   /watch    a line, and another when the gate is open
//   /endless  a body without an end     /broken   a body that fails
//   /short    less than it declares     /split    a line break in a header
//   /empty    204                       /tunnel   101, and then an echo until "bye"
class ServerFixture : public ::testing::Test {
 protected:
  void start(Dialect dialect = Dialect::http2, ServerOptions options = {});
  ServerTls new_server_tls(const testing::CertificateOptions& options = {}) const;
  ClientOptions client_options(std::uint16_t through_port = 0) const;

  Task<Result<Response>> send(Request request);
  std::string ask(Request request) { return loop_.run(outcome_of(send(std::move(request)))); }
  std::string ask(ClientOptions options, Request request);
  Response open(std::string target);
  // The next piece, or "error".
  std::string read(Body& body);
  void open_gate();
  // Runs the loop until the condition holds.
  bool eventually(const std::function<bool()>& condition);

  // A connection that the test speaks on by itself.
  std::unique_ptr<Channel> dial(Offer offer = Offer::http1);
  // All that arrives until the connection ends.
  std::string read_to_end(Channel& channel);

  Loop loop_;
  testing::Authority authority_;
  Tally tally_;
  Dialect dialect_ = Dialect::http2;
  std::uint16_t port_ = 0;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Client> client_;
};

}  // namespace keelson::http
