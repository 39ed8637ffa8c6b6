#include "src/server/openssl.h"

#include <algorithm>
#include <array>
#include <ctime>

namespace keelson::x509 {
namespace {

// Without this, OpenSSL asks the terminal for the password of an encrypted key.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

}  // namespace

Handle<BIO> reader_of(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return Handle<BIO>(
      BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

Handle<X509> next_certificate(const Handle<BIO>& reader) {
  return Handle<X509>(PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr));
}

Result<Handle<EVP_PKEY>> private_key_in(std::string_view pem) {
  Handle<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_password, nullptr));
  if (!key) return fail("there is no unencrypted key in PEM");
  return key;
}

std::string pem_of(const X509* certificate) {
  return written([certificate](BIO* out) { PEM_write_bio_X509(out, certificate); });
}

std::string der_of(const X509_PUBKEY* key) {
  return written([key](BIO* out) { i2d_X509_PUBKEY_bio(out, key); });
}

// "Never" is written as the year 9999, which a Timestamp cannot hold.
Timestamp timestamp_of(const ASN1_TIME* time) {
  std::tm fields{};
  ASN1_TIME_to_tm(time, &fields);
  fields.tm_year = std::clamp(fields.tm_year, 70, 300);
  return Timestamp(std::chrono::seconds(::timegm(&fields)));
}

Result<Algorithm> algorithm_of(const EVP_PKEY* key) {
  const int type = key != nullptr ? EVP_PKEY_get_base_id(key) : EVP_PKEY_NONE;
  if (type == EVP_PKEY_RSA) return Algorithm{EVP_sha256(), "RS256"};
  if (type == EVP_PKEY_ED25519) return Algorithm();
  std::array<char, 64> name{};
  if (type == EVP_PKEY_EC) EVP_PKEY_get_group_name(key, name.data(), name.size(), nullptr);
  const std::string_view curve = name.data();
  if (curve == SN_secp224r1) return Algorithm{EVP_sha256()};
  if (curve == SN_X9_62_prime256v1) return Algorithm{EVP_sha256(), "ES256"};
  if (curve == SN_secp384r1) return Algorithm{EVP_sha384(), "ES384"};
  if (curve == SN_secp521r1) return Algorithm{EVP_sha512(), "ES512"};
  return fail("the key is none of RSA, Ed25519 and ECDSA on P-224, P-256, P-384 or P-521");
}

bool begin_certificate(X509* certificate, EVP_PKEY* key, Timestamp from, Timestamp until) {
  const Handle<BIGNUM> serial(BN_new());
  return certificate != nullptr && serial && X509_set_version(certificate, X509_VERSION_3) == 1 &&
         X509_set_pubkey(certificate, key) == 1 &&
         BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
         ASN1_TIME_set(X509_getm_notBefore(certificate), from.time_since_epoch() / 1s) != nullptr &&
         ASN1_TIME_set(X509_getm_notAfter(certificate), until.time_since_epoch() / 1s) != nullptr;
}

bool add_extension(X509* certificate, X509* issuer, int id, const char* text) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Handle<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, id, text));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

}  // namespace keelson::x509
