#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "keelson/http/client.h"
#include "keelson/http/server.h"

struct ssl_st;
struct ssl_ctx_st;
struct x509_store_st;

namespace keelson::http {

struct FreeTls {
  void operator()(ssl_st* session) const;
  void operator()(ssl_ctx_st* context) const;
  void operator()(x509_store_st* authorities) const;
};
// One connection's TLS. It keeps what it needs of its context.
using TlsSession = std::unique_ptr<ssl_st, FreeTls>;

enum class Offer : std::uint8_t { http1, both_versions };

// Certificates and settings, ready for use. One owner.
class TlsContext {
 public:
  static Result<TlsContext> for_client(const ClientTls& tls);
  static Result<TlsContext> for_server(const ServerTls& tls);

  // A session that verifies the server against `name`.
  Result<TlsSession> connect(const std::string& name, Offer offer);
  Result<TlsSession> accept();
  // Says in `peer` what this context's authorities make of the client's certificate, though another
  // context may have accepted the session. Returns the time until which that holds.
  Timestamp verify_client(const ssl_st& session, Peer& peer) const;

 private:
  static Result<TlsContext> make();

  std::unique_ptr<ssl_ctx_st, FreeTls> context_;
  std::unique_ptr<x509_store_st, FreeTls> client_authorities_;
  std::unique_ptr<x509_store_st, FreeTls> front_proxy_authorities_;
  // They cost a megabyte and many milliseconds, so they wait for the first connection.
  bool needs_system_authorities_ = false;
};

bool chose_http2(const ssl_st& session);
// Why the session's last call failed. It empties OpenSSL's queue of errors.
Error tls_failure(const ssl_st& session);

}  // namespace keelson::http
