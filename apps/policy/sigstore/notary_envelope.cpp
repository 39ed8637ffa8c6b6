#include "apps/policy/sigstore/notary_envelope.h"

#include <array>

#include "keelson/base/base64url.h"
#include "keelson/base/text.h"

#include "apps/policy/sigstore/cose.h"
#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/notary.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxNotaryBytes = 1U << 20U;
constexpr std::string_view kTimestampHeader = "io.cncf.notary.timestampSignature";

Result<NotaryEnvelope> parse_jws(std::string_view bytes) {
  KEELSON_TRY(const Value jws, parse_object(bytes, "it", kMaxNotaryBytes));
  NotaryEnvelope envelope;
  KEELSON_TRY(const std::string headers, decode_base64url(jws["protected"].as_string()));
  KEELSON_TRY(envelope.headers, parse_object(headers, "its protected header", kMaxNotaryBytes));
  KEELSON_TRY(envelope.payload, decode_base64url(jws["payload"].as_string()));
  KEELSON_TRY(envelope.signature, decode_base64url(jws["signature"].as_string()));
  envelope.message = fmt::format("{}.{}", jws["protected"].as_string(), jws["payload"].as_string());
  for (const Value& certificate : jws["header"]["x5c"].items()) {
    KEELSON_TRY(envelope.certificates.emplace_back(), decode_base64(certificate.as_string()));
  }
  KEELSON_TRY(envelope.timestamp, decode_base64(jws["header"][kTimestampHeader].as_string()));
  return envelope;
}

Value jws_algorithm(const Value& cose) {
  constexpr std::array<std::pair<int, std::string_view>, 6> kNames = {{{-7, "ES256"},
                                                                       {-35, "ES384"},
                                                                       {-36, "ES512"},
                                                                       {-37, "PS256"},
                                                                       {-38, "PS384"},
                                                                       {-39, "PS512"}}};
  for (const auto& [number, name] : kNames) {
    if (cose == number) return name;
  }
  return {};
}

Result<NotaryEnvelope> parse_cose(std::string_view bytes) {
  // This byte is the tag 18, which older releases of libcbor refuse.
  if (!bytes.starts_with('\xd2')) return Error("it is not a COSE_Sign1");
  KEELSON_TRY(const Value cose, parse_cbor(bytes.substr(1)));
  const std::span<const Value> parts = cose.items();
  if (parts.size() != 4) return Error("it is not a COSE_Sign1");
  KEELSON_TRY(const Value headers, parse_cbor(parts[0].as_string()));
  // The labels 1, 2, 3 and 33 are the algorithm, the critical headers, the content type and
  // x5chain.
  NotaryEnvelope envelope{.headers = headers.with("alg", jws_algorithm(headers["#1"]))
                                         .with("crit", headers["#2"])
                                         .with("cty", headers["#3"]),
                          .payload = std::string(parts[2].as_string()),
                          .message = cose_signed_bytes(parts[0].as_string(), parts[2].as_string()),
                          .signature = std::string(parts[3].as_string()),
                          .timestamp = std::string(parts[1][kTimestampHeader].as_string())};
  for (const Value& certificate : parts[1]["#33"].items()) {
    envelope.certificates.emplace_back(certificate.as_string());
  }
  return envelope;
}

}  // namespace

Result<NotaryEnvelope> NotaryEnvelope::parse(std::string_view media_type, std::string_view bytes) {
  if (media_type != kNotaryJws && media_type != kNotaryCose) {
    return fail("the signature's media type {} is not JWS or COSE", quote(media_type));
  }
  if (bytes.size() > kMaxNotaryBytes) return Error("the signature is larger than 1 MiB");
  Result<NotaryEnvelope> envelope = media_type == kNotaryJws ? parse_jws(bytes) : parse_cose(bytes);
  if (!envelope) return envelope.error().within("the signature is malformed");
  return envelope;
}

}  // namespace keelson::policy::sigstore
