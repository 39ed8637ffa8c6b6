#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <string_view>

#include "keelson/base/time.h"

// The plumbing around OpenSSL that this module's files share. Any thread.
namespace keelson::x509 {

struct Free {
  void operator()(ASN1_STRING* each) const { ASN1_STRING_free(each); }
  void operator()(BIGNUM* each) const { BN_free(each); }
  void operator()(BIO* each) const { BIO_free(each); }
  void operator()(ECDSA_SIG* each) const { ECDSA_SIG_free(each); }
  void operator()(EVP_MD_CTX* each) const { EVP_MD_CTX_free(each); }
  void operator()(EVP_PKEY* each) const { EVP_PKEY_free(each); }
  void operator()(GENERAL_NAMES* each) const { GENERAL_NAMES_free(each); }
  void operator()(X509* each) const { X509_free(each); }
  void operator()(X509_EXTENSION* each) const { X509_EXTENSION_free(each); }
  void operator()(X509_EXTENSIONS* each) const {
    sk_X509_EXTENSION_pop_free(each, X509_EXTENSION_free);
  }
  void operator()(X509_NAME* each) const { X509_NAME_free(each); }
  void operator()(X509_REQ* each) const { X509_REQ_free(each); }
  void operator()(unsigned char* each) const { OPENSSL_free(each); }
};
template <class T>
using Handle = std::unique_ptr<T, Free>;

// What is left in OpenSSL's queue of errors would be blamed on this thread's next TLS call.
struct ErrorsCleared {
  ~ErrorsCleared() { ERR_clear_error(); }
};

inline const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
inline std::string_view bytes_of(const unsigned char* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}
inline std::string_view bytes_of(const ASN1_STRING* text) {
  return bytes_of(ASN1_STRING_get0_data(text), static_cast<std::size_t>(ASN1_STRING_length(text)));
}

// What `write` puts into the BIO that it is given.
template <class Write>
std::string written(Write write) {
  const Handle<BIO> out(BIO_new(BIO_s_mem()));
  write(out.get());
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

// The text must outlive it.
Handle<BIO> reader_of(std::string_view text);
// Null at the end, and for a malformed one.
Handle<X509> next_certificate(const Handle<BIO>& reader);
// The first one in the text, which the error never quotes.
Result<Handle<EVP_PKEY>> private_key_in(std::string_view pem);
std::string pem_of(const X509* certificate);
// A SubjectPublicKeyInfo in DER.
std::string der_of(const X509_PUBKEY* key);
Timestamp timestamp_of(const ASN1_TIME* time);

// How Go's crypto/x509 and JOSE sign with a key.
struct Algorithm {
  // Null for Ed25519.
  const EVP_MD* digest = nullptr;
  // Empty for a key that the API server takes no tokens of.
  std::string_view jose_name;
};
// It fails for a kind of key that Kubernetes cannot read.
Result<Algorithm> algorithm_of(const EVP_PKEY* key);

// Gives a new certificate its version, a random serial number, its key and its validity.
bool begin_certificate(X509* certificate, EVP_PKEY* key, Timestamp from, Timestamp until);
// `text` is in the syntax of openssl.cnf, so it must not come from a user.
bool add_extension(X509* certificate, X509* issuer, int id, const char* text);

}  // namespace keelson::x509
