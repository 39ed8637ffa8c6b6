#include "apps/policy/sigstore/encoding.h"

#include <openssl/pem.h>

#include <algorithm>
#include <charconv>

#include "keelson/base/base64url.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {

Result<std::string> decode_hex(std::string_view text) {
  if (text.size() % 2 != 0) return Error("it is not hexadecimal");
  std::string bytes;
  for (const char* at = text.data(); at != text.data() + text.size(); at += 2) {
    unsigned char byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return Error("it is not hexadecimal");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string big_endian(std::uint64_t number, std::size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

Result<std::vector<PemBlock>> decode_pem(std::string_view text, std::size_t limit) {
  if (text.size() > kMaxTrustBytes) return Error("the PEM is larger than 1 MiB");
  text = trim(text);
  if (text.empty()) return Error("it holds no PEM block");
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  std::vector<PemBlock> blocks;
  char* label = nullptr;
  char* headers = nullptr;
  unsigned char* der = nullptr;
  long size = 0;
  while (PEM_read_bio(input.get(), &label, &headers, &der, &size) == 1) {
    blocks.push_back({label, std::string(view_of(der, static_cast<std::size_t>(size)))});
    OPENSSL_free(label);
    OPENSSL_free(headers);
    OPENSSL_free(der);
    if (blocks.size() > limit) return fail("it holds more than {} PEM blocks", limit);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return fail("PEM block {} is malformed", blocks.size() + 1);
  }
  if (blocks.empty()) return Error("it holds no PEM block");
  return blocks;
}

std::string encode_pem(std::string_view label, std::string_view der) {
  std::string text = fmt::format("-----BEGIN {}-----\n", label);
  for (std::size_t at = 0; at < der.size(); at += 48) {
    text += encode_base64(der.substr(at, 48)) + '\n';
  }
  return text + fmt::format("-----END {}-----\n", label);
}

Result<Value> parse_object(std::string_view json, std::string_view what, std::size_t max_bytes) {
  if (json.size() > max_bytes) return fail("{} is larger than {} bytes", what, max_bytes);
  Result<Value> value = parse_json(json);
  if (!value) return fail("{} is not JSON: {}", what, value.error().message());
  if (!value->is_map()) return fail("{} is not a JSON object", what);
  return value;
}

Timestamp from_unix_seconds(std::int64_t seconds) {
  constexpr std::int64_t kLast = Duration::max() / 1s;
  if (seconds > kLast) return Timestamp::max();
  return Timestamp(std::chrono::seconds(std::max(seconds, -kLast)));
}

Result<Timestamp> parse_far_timestamp(std::string_view text) {
  const std::int64_t year = parse_integer(text.substr(0, 4)).value_or(2000);
  if (year >= 1678 && year <= 2261) return parse_timestamp(text);
  KEELSON_CHECK(parse_timestamp(fmt::format("2000{}", text.substr(std::min(4UZ, text.size())))));
  return year > 2261 ? Timestamp::max() : from_unix_seconds(INT64_MIN);
}

const Value& proto_field(const Value& message, std::string_view name) {
  if (const Value* found = message.find(name)) return *found;
  std::string snake;
  for (const char letter : name) {
    if (letter >= 'A' && letter <= 'Z') snake += '_';
    snake += letter;
  }
  return message[to_lower(snake)];
}

Result<std::string> decode_any_base64(std::string_view text) {
  if (Result<std::string> bytes = decode_base64(text)) return bytes;
  std::string url(text.substr(0, text.find_last_not_of('=') + 1));
  std::ranges::replace(url, '+', '-');
  std::ranges::replace(url, '/', '_');
  return decode_base64url(url);
}

Result<std::string> proto_bytes(const Value& message, std::string_view name) {
  const Value& field = proto_field(message, name);
  Result<std::string> bytes = decode_any_base64(field.as_string());
  if (!bytes || !(field.is_string() || field.is_null())) return fail("{} is not base64", name);
  return bytes;
}

Result<std::int64_t> proto_count(const Value& message, std::string_view name) {
  const Value& field = proto_field(message, name);
  if (field.is_null()) return 0;
  const std::int64_t count =
      field.is_string() ? parse_integer(field.as_string()).value_or(-1) : field.as_integer(-1);
  if (count < 0) return fail("{} is negative or not an integer", name);
  return count;
}

Result<Digest> proto_digest(const Value& message) {
  KEELSON_TRY(std::string bytes, proto_bytes(message, "digest"));
  const Value& algorithm = message["algorithm"];
  if (algorithm == "SHA2_256" || algorithm == 1) return Digest{Hash::sha256, std::move(bytes)};
  if (algorithm == "SHA2_384" || algorithm == 2) return Digest{Hash::sha384, std::move(bytes)};
  if (algorithm == "SHA2_512" || algorithm == 3) return Digest{Hash::sha512, std::move(bytes)};
  return fail("the hash algorithm {} is not supported", quote(algorithm.as_string()));
}

}  // namespace keelson::policy::sigstore
