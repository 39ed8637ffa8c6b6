#include "keelson/testing/certificates.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "keelson/base/backoff.h"
#include "keelson/base/text.h"

#include "src/testing/openssl.h"

namespace keelson::testing {
namespace {

using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using Buffer = Owned<BIO, BIO_free>;

void require(bool succeeded) {
  if (!succeeded) fatal(openssl_error("making a test certificate").message());
}

Buffer buffer_of(const std::string& text) { return Buffer(BIO_new_mem_buf(text.c_str(), -1)); }

std::string drain(const Buffer& buffer) {
  std::string text(BIO_ctrl_pending(buffer.get()), '\0');
  BIO_read(buffer.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

void add_name(X509* certificate, const char* field, const std::string& value) {
  require(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                     reinterpret_cast<const unsigned char*>(value.c_str()), -1, -1,
                                     0) == 1);
}

void add_extension(X509* certificate, int id, const std::string& value) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()));
  require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

std::string alternative_name(const std::string& host) {
  in_addr address{};
  const bool numeric = host.contains(':') || ::inet_pton(AF_INET, host.c_str(), &address) == 1;
  return (numeric ? "IP:" : "DNS:") + host;
}

Certificate draft(const CertificateOptions& options) {
  Certificate certificate(X509_new());
  X509_set_version(certificate.get(), X509_VERSION_3);
  ASN1_INTEGER_set_int64(X509_get_serialNumber(certificate.get()),
                         static_cast<std::int64_t>(1 + random_fraction() * 1e15));
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()),
                  (std::min(options.lifetime, Duration()) - 1h) / 1s);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), options.lifetime / 1s);
  for (const std::string& group : options.groups) add_name(certificate.get(), "O", group);
  add_name(certificate.get(), "CN", options.name);
  return certificate;
}

// Gives the certificate a new key. Without an issuer, it signs itself.
KeyPair sign(const Certificate& certificate, const KeyPair* issuer) {
  const PrivateKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  require(key && X509_set_pubkey(certificate.get(), key.get()) == 1);
  Certificate parent;
  PrivateKey parent_key;
  if (issuer != nullptr) {
    parent.reset(
        PEM_read_bio_X509(buffer_of(issuer->certificate).get(), nullptr, nullptr, nullptr));
    parent_key.reset(
        PEM_read_bio_PrivateKey(buffer_of(issuer->key).get(), nullptr, nullptr, nullptr));
  }
  X509_set_issuer_name(certificate.get(),
                       X509_get_subject_name((parent ? parent : certificate).get()));
  require(X509_sign(certificate.get(), (parent ? parent_key : key).get(), EVP_sha256()) > 0);

  const Buffer out(BIO_new(BIO_s_mem()));
  require(PEM_write_bio_X509(out.get(), certificate.get()) == 1);
  KeyPair pair{.certificate = drain(out)};
  require(PEM_write_bio_PrivateKey(out.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1);
  pair.key = drain(out);
  return pair;
}

}  // namespace

Authority::Authority(const std::string& name) {
  const Certificate certificate = draft({.name = name, .lifetime = 24h * 365});
  add_extension(certificate.get(), NID_basic_constraints, "critical,CA:TRUE");
  add_extension(certificate.get(), NID_key_usage, "critical,keyCertSign,digitalSignature");
  own_ = sign(certificate, nullptr);
}

KeyPair Authority::issue(const CertificateOptions& options) const {
  const Certificate certificate = draft(options);
  add_extension(certificate.get(), NID_key_usage, "critical,digitalSignature");
  add_extension(certificate.get(), NID_ext_key_usage, "serverAuth,clientAuth");
  std::vector<std::string> names(options.hosts.size());
  std::ranges::transform(options.hosts, names.begin(), alternative_name);
  if (!names.empty()) add_extension(certificate.get(), NID_subject_alt_name, join(names, ","));
  return sign(certificate, &own_);
}

}  // namespace keelson::testing
