#include "apps/policy/sigstore/openssl.h"

#include <openssl/evp.h>
#include <openssl/objects.h>
#include <openssl/provider.h>

#include <array>
#include <ctime>

#include "apps/policy/sigstore/encoding.h"

namespace keelson::policy::sigstore {

ASN1_VALUE* decode_without_keys(const unsigned char** at, long size, const ASN1_ITEM* type) {
  // A library context with only the null provider has no decoders to search.
  static const auto kEmpty = [] {
    OSSL_LIB_CTX* context = OSSL_LIB_CTX_new();
    if (context == nullptr || OSSL_PROVIDER_load(context, "null") == nullptr) {
      fatal("OpenSSL cannot make a library context");
    }
    return context;
  }();
  return ASN1_item_d2i_ex(nullptr, at, size, type, kEmpty, nullptr);
}

const EVP_MD* hash_method(Hash hash) {
  // EVP_sha256() and its like are looked up again at each use.
  static const std::array<const EVP_MD*, 4> kMethods = {
      EVP_MD_fetch(nullptr, "SHA224", nullptr), EVP_MD_fetch(nullptr, "SHA256", nullptr),
      EVP_MD_fetch(nullptr, "SHA384", nullptr), EVP_MD_fetch(nullptr, "SHA512", nullptr)};
  return kMethods.at(static_cast<std::size_t>(hash));
}

Result<Timestamp> time_of(const ASN1_TIME* time) {
  std::tm parts{};
  if (time == nullptr || ASN1_TIME_to_tm(time, &parts) != 1) return Error("a date is malformed");
  return from_unix_seconds(timegm(&parts));
}

std::string oid_of(const ASN1_OBJECT* object) {
  std::array<char, 128> text{};
  OBJ_obj2txt(text.data(), text.size(), object, 1);
  return text.data();
}

}  // namespace keelson::policy::sigstore
