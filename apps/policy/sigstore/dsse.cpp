#include "apps/policy/sigstore/dsse.h"

#include "keelson/base/text.h"

#include "apps/policy/sigstore/encoding.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxEnvelopeSignatures = 16;
constexpr std::string_view kInTotoType = "application/vnd.in-toto+json";

}  // namespace

Result<Envelope> Envelope::read(const Value& json) {
  const std::string_view type = proto_field(json, "payloadType").as_string();
  if (type != kInTotoType) {
    return fail("the envelope holds {}, and not an in-toto statement", quote(type));
  }
  const std::span<const Value> signatures = json["signatures"].items();
  if (signatures.empty()) return Error("the envelope has no signature");
  if (signatures.size() > kMaxEnvelopeSignatures) {
    return fail("the envelope has more than {} signatures", kMaxEnvelopeSignatures);
  }
  Envelope envelope;
  for (const Value& signature : signatures) {
    KEELSON_TRY(envelope.signatures.emplace_back(), proto_bytes(signature, "sig"));
  }
  KEELSON_TRY(envelope.payload, proto_bytes(json, "payload"));
  envelope.message = fmt::format("DSSEv1 {} {} {} {}", type.size(), type, envelope.payload.size(),
                                 envelope.payload);
  return envelope;
}

Result<> Envelope::read_statement(const Content& artifact, Verified& verified) const {
  KEELSON_TRY(verified.statement, parse_object(payload, "the statement", kMaxSignedBytes));
  if (verified.predicate_type().empty()) return Error("the statement has no predicateType");
  for (const Hash hash : {Hash::sha256, Hash::sha512, Hash::sha384}) {
    const std::optional<Digest> digest = artifact.digest(hash);
    if (!digest) continue;
    const std::string hex = digest->hex();
    for (const Value& subject : verified.statement["subject"].items()) {
      if (!equal_ignoring_case(subject["digest"][hash_name(hash)].as_string(), hex)) continue;
      if (subject["annotations"].is_map()) verified.annotations = subject["annotations"];
      return {};
    }
  }
  return fail("the statement has no subject with the digest {}", artifact.usual_digest().text());
}

}  // namespace keelson::policy::sigstore
