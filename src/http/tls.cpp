#include "src/http/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <span>

#include "src/http/address.h"
#include "src/http/certificate_chain.h"
#include "src/http/client_certificate.h"
#include "src/http/openssl_pointer.h"

namespace keelson::http {
namespace {

using OwnedBio = OpensslPointer<BIO, BIO_free>;
using OwnedCertificate = OpensslPointer<X509, X509_free>;
using OwnedKey = OpensslPointer<EVP_PKEY, EVP_PKEY_free>;

// Each name follows its length, and the better one comes first.
constexpr auto kProtocols =
    std::to_array<unsigned char>({2, 'h', '2', 8, 'h', 't', 't', 'p', '/', '1', '.', '1'});

Error openssl_error(std::string_view action) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail("{}: {}", action, reason != nullptr ? reason : "unknown error");
}

OwnedBio open_pem(std::string_view pem) {
  if (pem.starts_with("\xEF\xBB\xBF")) pem.remove_prefix(3);
  return OwnedBio(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

// Without it, OpenSSL asks at the terminal.
int no_passphrase(char* /*out*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Result<std::vector<OwnedCertificate>> read_certificates(std::string_view pem,
                                                        std::string_view what) {
  const OwnedBio input = open_pem(pem);
  std::vector<OwnedCertificate> certificates;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, no_passphrase, nullptr)) {
    certificates.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return openssl_error(fmt::format("cannot read {}", what));
  }
  ERR_clear_error();
  if (certificates.empty()) return fail("cannot read {}: no PEM certificate found", what);
  return certificates;
}

Result<> trust(X509_STORE* store, std::string_view pem) {
  KEELSON_TRY(const auto authorities, read_certificates(pem, "the certificate authority"));
  for (const OwnedCertificate& authority : authorities) {
    if (X509_STORE_add_cert(store, authority.get()) != 1) {
      return openssl_error("cannot use the certificate authority");
    }
  }
  return {};
}

// Null for no authorities.
Result<std::unique_ptr<X509_STORE, FreeTls>> store_of(std::string_view pem) {
  if (pem.empty()) return nullptr;
  std::unique_ptr<X509_STORE, FreeTls> store(X509_STORE_new());
  if (!store) return openssl_error("cannot set up TLS");
  KEELSON_CHECK(trust(store.get(), pem));
  return store;
}

// Reading them takes tens of milliseconds and over a megabyte, so all clients share one store. It
// is never freed, since another thread may still be verifying while the process exits.
X509_STORE* system_authorities() {
  static const auto store = [] {
    X509_STORE* made = X509_STORE_new();
    X509_STORE_set_default_paths(made);
    return made;
  }();
  return store;
}

Result<> identify(SSL_CTX* context, std::string_view certificate, std::string_view key_pem) {
  KEELSON_TRY(const auto chain, read_certificates(certificate, "the certificate"));
  const OwnedKey key(
      PEM_read_bio_PrivateKey(open_pem(key_pem).get(), nullptr, no_passphrase, nullptr));
  if (!key || X509_check_private_key(chain.front().get(), key.get()) != 1) {
    ERR_clear_error();
    return Error(key ? "the private key does not belong to the certificate"
                     : "cannot read the private key: it must be PEM, and not encrypted");
  }
  bool usable = SSL_CTX_use_certificate(context, chain.front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (const OwnedCertificate& issuer : std::span(chain).subspan(1)) {
    usable = usable && SSL_CTX_add1_chain_cert(context, issuer.get()) == 1;
  }
  if (!usable) return openssl_error("cannot use the certificate");
  return {};
}

int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* length,
                    const unsigned char* offered, unsigned offered_length, void* /*data*/) {
  unsigned char* common = nullptr;
  if (SSL_select_next_proto(&common, length, kProtocols.data(), kProtocols.size(), offered,
                            offered_length) != OPENSSL_NPN_NEGOTIATED) {
    return SSL_TLSEXT_ERR_NOACK;
  }
  *chosen = common;
  return SSL_TLSEXT_ERR_OK;
}

int verify_server(X509_STORE_CTX* verification, void* /*data*/) {
  const int verdict = verify_chain(verification, PeerRole::server);
  X509_STORE_CTX_set_error(verification, verdict);
  return verdict == X509_V_OK ? 1 : 0;
}

// The handshake only proves that the client holds its certificate's key. It goes on whatever the
// certificate, since the client may also send a token. See TlsContext::verify_client().
int take_any_client(X509_STORE_CTX* /*verification*/, void* /*data*/) { return 1; }

bool expect_name(SSL* session, std::string name) {
  X509_VERIFY_PARAM* checks = SSL_get0_param(session);
  if (ip_bytes(name)) return X509_VERIFY_PARAM_set1_ip_asc(checks, name.c_str()) == 1;
  if (name.ends_with('.')) name.pop_back();
  return !name.empty() && !name.starts_with('.') &&
         X509_VERIFY_PARAM_set1_host(checks, name.data(), name.size()) == 1 &&
         SSL_set_tlsext_host_name(session, name.data()) == 1;
}

void keep_suites(SSL_CTX* context, const std::vector<std::string>& allowed) {
  std::string kept;
  const auto* suites = SSL_CTX_get_ciphers(context);
  for (int at = 0; at < sk_SSL_CIPHER_num(suites); ++at) {
    const SSL_CIPHER* suite = sk_SSL_CIPHER_value(suites, at);
    const std::string name = SSL_CIPHER_standard_name(suite);
    // Go also knows the suites of ChaCha20 without their hash.
    const auto is_named = [&](const std::string& one) {
      return one == name || one + "_SHA256" == name;
    };
    if (name.contains("_WITH_") && std::ranges::any_of(allowed, is_named))
      kept.append(SSL_CIPHER_get_name(suite)).append(":");
  }
  if (kept.empty()) {
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  } else {
    SSL_CTX_set_cipher_list(context, kept.c_str());
  }
}

}  // namespace

void FreeTls::operator()(SSL* session) const { SSL_free(session); }
void FreeTls::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
void FreeTls::operator()(X509_STORE* authorities) const { X509_STORE_free(authorities); }

Result<TlsContext> TlsContext::make() {
  TlsContext made;
  made.context_.reset(SSL_CTX_new(TLS_method()));
  SSL_CTX* context = made.context_.get();
  if (context == nullptr) return openssl_error("cannot set up TLS");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_ciphersuites(
      context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  return made;
}

Result<TlsContext> TlsContext::for_client(const ClientTls& tls) {
  KEELSON_TRY(TlsContext made, make());
  SSL_CTX* context = made.context_.get();
  if (!tls.certificate.empty() || !tls.key.empty()) {
    KEELSON_CHECK(identify(context, tls.certificate, tls.key));
  }
  if (tls.skip_verification) return made;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context, verify_server, nullptr);
  made.needs_system_authorities_ = tls.authorities.empty();
  if (!tls.authorities.empty())
    KEELSON_CHECK(trust(SSL_CTX_get_cert_store(context), tls.authorities));
  return made;
}

Result<TlsContext> TlsContext::for_server(const ServerTls& tls) {
  KEELSON_TRY(TlsContext made, make());
  SSL_CTX* context = made.context_.get();
  KEELSON_CHECK(identify(context, tls.certificate, tls.key));
  SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
  SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  if (tls.cipher_suites) keep_suites(context, *tls.cipher_suites);
  KEELSON_TRY(made.client_authorities_, store_of(tls.client_authorities));
  KEELSON_TRY(made.front_proxy_authorities_, store_of(tls.front_proxy_authorities));
  if (!made.client_authorities_ && !made.front_proxy_authorities_) return made;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context, take_any_client, nullptr);
  return made;
}

Result<TlsSession> TlsContext::connect(const std::string& name, Offer offer) {
  if (std::exchange(needs_system_authorities_, false)) {
    SSL_CTX_set1_cert_store(context_.get(), system_authorities());
  }
  TlsSession session(SSL_new(context_.get()));
  if (!session) return openssl_error("cannot set up TLS");
  if (!expect_name(session.get(), name)) return fail("TLS cannot verify the name \"{}\"", name);
  const auto offered = std::span(kProtocols).subspan(offer == Offer::http1 ? 3 : 0);
  SSL_set_alpn_protos(session.get(), offered.data(), offered.size());
  SSL_set_connect_state(session.get());
  return session;
}

Result<TlsSession> TlsContext::accept() {
  TlsSession session(SSL_new(context_.get()));
  if (!session) return openssl_error("cannot set up TLS");
  SSL_set_accept_state(session.get());
  return session;
}

Timestamp TlsContext::verify_client(const SSL& session, Peer& peer) const {
  Timestamp until = Timestamp::max();
  if (SSL_get0_peer_certificate(&session) == nullptr) return until;
  const auto verify = [&](X509_STORE* authorities) -> std::optional<Peer::Certificate> {
    if (authorities == nullptr) return std::nullopt;
    const std::optional<Timestamp> expiry = client_trusted_until(session, authorities);
    peer.is_certificate_refused |= !expiry;
    if (!expiry) return std::nullopt;
    until = std::min(until, *expiry);
    return client_subject(session);
  };
  peer.certificate = verify(client_authorities_.get());
  peer.front_proxy_certificate = verify(front_proxy_authorities_.get());
  if (peer.certificate || peer.front_proxy_certificate) return until;
  // A new certificate may be refused only because its signer's clock is ahead of ours.
  return std::chrono::system_clock::now() + 1s;
}

bool chose_http2(const SSL& session) {
  const unsigned char* name = nullptr;
  unsigned length = 0;
  SSL_get0_alpn_selected(&session, &name, &length);
  return length == 2 && name[0] == 'h' && name[1] == '2';
}

Error tls_failure(const SSL& session) {
  if (ERR_GET_REASON(ERR_peek_last_error()) != SSL_R_CERTIFICATE_VERIFY_FAILED) {
    return openssl_error("TLS failed");
  }
  ERR_clear_error();
  return fail("the server's certificate is not trusted: {}",
              verdict_text(static_cast<int>(SSL_get_verify_result(&session))));
}

}  // namespace keelson::http
