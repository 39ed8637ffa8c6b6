#include "apps/policy/sigstore/digest.h"

#include <openssl/evp.h>

#include <array>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::array<std::string_view, 4> kHashNames = {"sha224", "sha256", "sha384", "sha512"};

}  // namespace

Result<Hash> parse_hash(std::string_view name) {
  for (std::size_t i = 0; i < kHashNames.size(); ++i) {
    if (kHashNames[i] == name) return static_cast<Hash>(i);
  }
  return fail("the hash {} is not sha224, sha256, sha384 or sha512", quote(name));
}

std::string_view hash_name(Hash hash) { return kHashNames.at(static_cast<std::size_t>(hash)); }

Digest Digest::of(std::string_view content, Hash hash) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  if (EVP_Digest(content.data(), content.size(), bytes.data(), &size, hash_method(hash), nullptr) !=
      1) {
    fatal("OpenSSL cannot compute a SHA-2 hash");
  }
  return {hash, std::string(view_of(bytes.data(), size))};
}

Result<Digest> Digest::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return fail("{} is not a digest", quote(text));
  KEELSON_TRY(const Hash hash, parse_hash(text.substr(0, colon)));
  Digest digest{hash, decode_hex(text.substr(colon + 1)).value_or("")};
  if (std::ssize(digest.bytes) != EVP_MD_get_size(hash_method(hash)) || digest.text() != text) {
    return fail("{} is not a digest", quote(text));
  }
  return digest;
}

std::string Digest::hex() const { return expr::encode_hex(bytes); }

std::string Digest::text() const { return fmt::format("{}:{}", hash_name(hash), hex()); }

}  // namespace keelson::policy::sigstore
