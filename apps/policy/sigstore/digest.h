#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

// This folder verifies signatures: cosign's, Sigstore's bundles, Notary's, and TUF's. It does no
// I/O and reads no clock. Unless a class says otherwise, it is immutable and cheap to copy, and any
// thread may use it.
namespace keelson::policy::sigstore {

enum class Hash : std::uint8_t { sha224, sha256, sha384, sha512 };

// "sha224", "sha256", "sha384" or "sha512".
Result<Hash> parse_hash(std::string_view name);
std::string_view hash_name(Hash hash);

struct Digest {
  Hash hash = Hash::sha256;
  // Raw, not in hexadecimal.
  std::string bytes;

  static Digest of(std::string_view content, Hash hash = Hash::sha256);
  // "sha256:" and lower-case hexadecimal of the right length, or the same for another hash.
  static Result<Digest> parse(std::string_view text);

  std::string hex() const;
  // The form that parse() reads.
  std::string text() const;
  bool operator==(const Digest&) const = default;
};

}  // namespace keelson::policy::sigstore
