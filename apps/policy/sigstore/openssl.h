#pragma once

#include <openssl/asn1.h>
#include <openssl/err.h>

#include <memory>
#include <string>
#include <string_view>

#include "keelson/base/time.h"

#include "apps/policy/sigstore/digest.h"

namespace keelson::policy::sigstore {

template <class T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;

// Errors left in this thread's queue would be blamed on the next TLS connection that it serves, so
// each function that other modules call declares one of these.
struct ClearsOpensslErrors {
  ~ClearsOpensslErrors() { ERR_clear_error(); }
};

inline const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline std::string_view view_of(const unsigned char* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline std::string_view view_of(const ASN1_STRING* text) {
  return view_of(ASN1_STRING_get0_data(text), static_cast<std::size_t>(ASN1_STRING_length(text)));
}

// Calls one of OpenSSL's d2i functions. Gives null unless that reads all of `der`.
template <auto kDecode, auto kFree>
auto from_der(std::string_view der) {
  const unsigned char* at = unsigned_data(der);
  auto* decoded = kDecode(nullptr, &at, static_cast<long>(der.size()));
  Owned<std::remove_pointer_t<decltype(decoded)>, kFree> object(decoded);
  if (at != unsigned_data(der) + der.size()) object.reset();
  return object;
}

// Calls one of OpenSSL's i2d functions. Gives an empty string if that fails.
std::string to_der(auto encode, auto* object) {
  unsigned char* bytes = nullptr;
  const int size = encode(object, &bytes);
  std::string der(size > 0 ? view_of(bytes, static_cast<std::size_t>(size)) : "");
  OPENSSL_free(bytes);
  return der;
}

// Decodes as a d2i function does, but leaves the public keys inside as bytes. OpenSSL 3.0 takes
// longer to choose a decoder for one key than to verify several signatures.
ASN1_VALUE* decode_without_keys(const unsigned char** at, long size, const ASN1_ITEM* type);

const EVP_MD* hash_method(Hash hash);
Result<Timestamp> time_of(const ASN1_TIME* time);
// In dotted decimal.
std::string oid_of(const ASN1_OBJECT* object);

}  // namespace keelson::policy::sigstore
