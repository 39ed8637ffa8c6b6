#include "src/http/tests/chains.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "keelson/testing/certificates.h"

#include "src/http/tls.h"

namespace keelson::http::chains {
namespace {

void must(bool succeeded, std::string_view action) {
  if (!succeeded) fatal(fmt::format("a test cannot {}", action));
}

void set_common_name(X509_NAME* name, const std::string& text) {
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(text.c_str()), -1, -1, 0);
}

void add_extensions(X509* certificate, const std::vector<std::string>& extensions) {
  const OpensslPointer<CONF, NCONF_free> configuration(NCONF_new(nullptr));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, nullptr, certificate, nullptr, nullptr, 0);
  X509V3_set_nconf(&context, configuration.get());
  for (const std::string& text : extensions) {
    const std::size_t sign = text.find('=');
    const OpensslPointer<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_nconf(configuration.get(), &context, text.substr(0, sign).c_str(),
                         text.substr(sign + 1).c_str()));
    must(extension && X509_add_ext(certificate, extension.get(), -1) == 1, "add " + text);
  }
}

// Whether the session at keelson's end completes its handshake.
bool shake_hands(SSL* ours, SSL* theirs) {
  BIO* near = nullptr;
  BIO* far = nullptr;
  must(BIO_new_bio_pair(&near, 1U << 18U, &far, 1U << 18U) == 1, "join two sessions");
  SSL_set_bio(ours, near, near);
  SSL_set_bio(theirs, far, far);
  for (int flight = 0; flight < 4; ++flight) {
    SSL_do_handshake(theirs);
    SSL_do_handshake(ours);
  }
  ERR_clear_error();
  return SSL_is_init_finished(ours) == 1;
}

}  // namespace

Draft Draft::with(const std::string& extension) const {
  Draft changed = *this;
  const std::string name = extension.substr(0, extension.find('=')) + "=";
  std::erase_if(changed.extensions, [&](const std::string& old) { return old.starts_with(name); });
  if (extension.contains('=')) changed.extensions.push_back(extension);
  return changed;
}

Draft root(const std::string& subject, const std::string& key) {
  return intermediate(subject, key, {.subject = subject, .key = key});
}

Draft intermediate(const std::string& subject, const std::string& key, const Draft& issuer) {
  return {subject,
          key,
          issuer.subject,
          issuer.key,
          {"basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign,digitalSignature"}};
}

Draft leaf(const Draft& issuer) {
  return {"peer",
          "peer",
          issuer.subject,
          issuer.key,
          {"subjectAltName=DNS:api.example.com,IP:127.0.0.1"}};
}

EVP_PKEY* Issuer::key(const std::string& name) {
  auto& key = keys_[name];
  if (key) return key.get();
  if (name.starts_with("rsa")) {
    key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{std::stoul(name.substr(3))}));
  } else if (name.starts_with("ed")) {
    key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, name.c_str()));
  } else {
    key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC",
                                name.starts_with("secp") ? name.c_str() : "P-256"));
  }
  must(key != nullptr, "make the key " + name);
  return key.get();
}

X509* Issuer::certificate(const Draft& draft) {
  auto& kept = certificates_[draft];
  if (kept) return kept.get();
  const OpensslPointer<X509, X509_free> made(X509_new());
  X509_set_version(made.get(), draft.version - 1);
  ASN1_INTEGER_set(X509_get_serialNumber(made.get()), draft.serial);
  X509_time_adj_ex(X509_getm_notBefore(made.get()), draft.first_day, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(made.get()), draft.last_day, 0, nullptr);
  set_common_name(X509_get_subject_name(made.get()), draft.subject);
  set_common_name(X509_get_issuer_name(made.get()), draft.issuer);
  X509_set_pubkey(made.get(), key(draft.key));
  if (draft.version == 3) add_extensions(made.get(), draft.extensions);
  const EVP_MD* digest =
      draft.issuer_key.starts_with("ed") ? nullptr : EVP_get_digestbyname(draft.digest.c_str());
  must(X509_sign(made.get(), key(draft.issuer_key), digest) > 0, "sign a certificate");
  kept.reset(X509_dup(made.get()));
  return kept.get();
}

std::string Issuer::pem(const std::vector<Draft>& drafts) {
  const OpensslPointer<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  for (const Draft& draft : drafts) PEM_write_bio_X509(out.get(), certificate(draft));
  std::string text(BIO_ctrl_pending(out.get()), '\0');
  BIO_read(out.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

bool Issuer::is_accepted(const Chain& chain, PeerRole role) {
  // The peer is plain OpenSSL at its lowest security level, so that it shows any certificate.
  const OpensslPointer<SSL_CTX, SSL_CTX_free> peer(SSL_CTX_new(TLS_method()));
  SSL_CTX_set_security_level(peer.get(), 0);
  const Draft& own = chain.presented.front();
  must(SSL_CTX_use_certificate(peer.get(), certificate(own)) == 1 &&
           SSL_CTX_use_PrivateKey(peer.get(), key(own.key)) == 1,
       "use a certificate");
  for (const Draft& issuer : std::span(chain.presented).subspan(1)) {
    must(SSL_CTX_add1_chain_cert(peer.get(), certificate(issuer)) == 1, "use an intermediate");
  }
  const TlsSession theirs(SSL_new(peer.get()));
  if (role == PeerRole::server) {
    SSL_set_accept_state(theirs.get());
    TlsContext client = TlsContext::for_client({.authorities = pem(chain.trusted)}).value();
    return shake_hands(client.connect(chain.host, Offer::http1).value().get(), theirs.get());
  }
  SSL_set_connect_state(theirs.get());
  static const testing::KeyPair kServer = testing::Authority().issue();
  TlsContext server = TlsContext::for_server({.certificate = kServer.certificate,
                                              .key = kServer.key,
                                              .client_authorities = pem(chain.trusted)})
                          .value();
  const TlsSession ours = server.accept().value();
  if (!shake_hands(ours.get(), theirs.get())) return false;
  Peer client;
  server.verify_client(*ours, client);
  return client.certificate.has_value();
}

}  // namespace keelson::http::chains
