#pragma once

#include <openssl/asn1.h>

#include <memory>
#include <string_view>

namespace keelson::http {

template <auto Free>
struct OpensslDeleter {
  void operator()(auto* object) const { Free(object); }
};

// Owns an object of OpenSSL's, which `Free` releases.
template <class T, auto Free>
using OpensslPointer = std::unique_ptr<T, OpensslDeleter<Free>>;

// Empty for null.
inline std::string_view bytes_of(const ASN1_STRING* text) {
  if (text == nullptr) return {};
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<std::size_t>(ASN1_STRING_length(text))};
}

}  // namespace keelson::http
