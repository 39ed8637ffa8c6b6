#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/time.h"
#include "keelson/value/value.h"

#include "apps/policy/sigstore/digest.h"

// The small encodings that the formats in this folder share.
namespace keelson::policy::sigstore {

// The most bytes of a trusted root, or of keys and certificates in PEM.
inline constexpr std::size_t kMaxTrustBytes = 1U << 20U;

Result<std::string> decode_hex(std::string_view text);
// The lowest `size` bytes of the number, the most significant first.
std::string big_endian(std::uint64_t number, std::size_t size);

struct PemBlock {
  // Such as "CERTIFICATE".
  std::string label;
  std::string der;
};
// At least one block and at most `limit`. Text between blocks is skipped.
Result<std::vector<PemBlock>> decode_pem(std::string_view text, std::size_t limit);
std::string encode_pem(std::string_view label, std::string_view der);

// A JSON object. `what` names it in errors, such as "the bundle".
Result<Value> parse_object(std::string_view json, std::string_view what, std::size_t max_bytes);

// Both give the first or the last Timestamp for a time beyond them, such as the year 9999.
Timestamp from_unix_seconds(std::int64_t seconds);
Result<Timestamp> parse_far_timestamp(std::string_view text);

// These read a message in Protocol Buffers' JSON. There a name may also be in snake case, an
// integer may be a string, bytes may use either base64 alphabet, and what is zero may be left out.
const Value& proto_field(const Value& message, std::string_view name);
Result<std::string> proto_bytes(const Value& message, std::string_view name);
// Refuses a negative number.
Result<std::int64_t> proto_count(const Value& message, std::string_view name);
// Sigstore's HashOutput, with its `algorithm` and `digest`.
Result<Digest> proto_digest(const Value& message);
Result<std::string> decode_any_base64(std::string_view text);

}  // namespace keelson::policy::sigstore
