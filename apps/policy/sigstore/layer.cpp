// cosign 2's signatures and attestations, whose evidence is in a layer's annotations.

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/dsse.h"
#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/log_body.h"
#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/rules.h"

namespace keelson::policy::sigstore {
namespace {

Result<std::vector<std::string>> annotated_certificates(const Layer& layer, std::string_view name,
                                                        std::size_t limit) {
  const std::string_view pem = layer.annotations[name].as_string();
  if (trim(pem).empty()) return std::vector<std::string>();
  const auto ders = certificates_in_pem(pem, limit);
  return ders ? ders : ders.error().within(fmt::format("the annotation {}", name));
}

// A layer whose signature its signer's key has verified. It refers to the Layer.
struct SignedLayer {
  const Layer* layer;
  Signer signer;
  std::string bytes;
  Hash hash;
  std::optional<Envelope> envelope;

  Signature signature() const {
    if (!envelope) return {signer, bytes, Content(layer->payload)};
    return {signer, bytes, Content(envelope->message), envelope->payload, layer->payload};
  }
};

Result<SignedLayer> open_layer(const Verifier::Rules& rules, const Layer& layer,
                               bool is_attestation) {
  if (layer.payload.size() > kMaxSignedBytes) return Error("the payload is larger than 16 MiB");
  std::optional<Envelope> envelope;
  std::vector<std::string> signatures;
  if (is_attestation) {
    KEELSON_TRY(const Value json, parse_object(layer.payload, "the envelope", kMaxSignedBytes));
    KEELSON_TRY(envelope, Envelope::read(json));
    signatures = envelope->signatures;
  } else {
    signatures = {decode_base64(layer.annotations[kSignatureAnnotation].as_string()).value_or("")};
    if (signatures[0].empty()) return Error("the signature is missing, or is not base64");
  }
  std::vector<std::string> certificates;
  if (!rules.key) {
    KEELSON_TRY(certificates, annotated_certificates(layer, kCertificateAnnotation, 1));
  }
  KEELSON_TRY(Signer signer, rules.signer(certificates.empty() ? "" : certificates[0]));
  const Content message(envelope ? envelope->message : layer.payload);
  for (std::string& bytes : signatures) {
    if (const std::optional<Hash> hash = rules.signed_with(signer, message, bytes)) {
      return SignedLayer{&layer, std::move(signer), std::move(bytes), *hash, std::move(envelope)};
    }
  }
  return invalid_signature(signer);
}

Result<std::vector<LogEntry>> layer_log_entries(const Layer& layer) {
  const std::string_view attached = layer.annotations[kLogEntryAnnotation].as_string();
  if (!attached.empty()) {
    KEELSON_TRY(LogEntry entry, LogEntry::from_annotation(attached));
    return std::vector{std::move(entry)};
  }
  if (!layer.log_reply) return Error("the signature has no log entry attached", kNeedsLogEntry);
  return LogEntry::from_reply(*layer.log_reply);
}

Result<Verified> judge_layer(const Verifier::Rules& rules, const SignedLayer& opened,
                             Verified verified, Timestamp now) {
  const Layer& layer = *opened.layer;
  // cosign has an attestation's whole envelope stamped.
  Evidence evidence{.stamped = opened.envelope ? layer.payload : opened.bytes};
  if (!rules.key || rules.certificate) {
    KEELSON_TRY(evidence.intermediates,
                annotated_certificates(layer, kChainAnnotation, kMaxChainLength));
  }
  if (!rules.ignore_tlog) {
    Result<std::vector<LogEntry>> entries = layer_log_entries(layer);
    // Where Rekor is out of reach, a stranger's signature must be a failure and not an error.
    if (!entries) KEELSON_CHECK(rules.check_signer(opened.signer, evidence));
    KEELSON_TRY(evidence.log_entries, std::move(entries));
  }
  if (const auto json = layer.annotations[kTimestampAnnotation].as_string(); !json.empty()) {
    KEELSON_TRY(const Value stamp, parse_object(json, "the timestamp", kMaxSignedBytes));
    KEELSON_TRY(evidence.timestamps.emplace_back(), proto_bytes(stamp, "SignedRFC3161Timestamp"));
    evidence.needs_timestamp = rules.has_tsa_chain;
  }
  return rules.judge(opened.signature(), evidence, std::move(verified), now);
}

}  // namespace

Result<Verified> Verifier::verify_signature(const Layer& layer, const Digest& image,
                                            Timestamp now) const {
  const ClearsOpensslErrors clears;
  KEELSON_TRY(const SignedLayer opened, open_layer(*rules_, layer, false));
  KEELSON_TRY(const Value claim, parse_object(layer.payload, "the payload", kMaxSignedBytes));
  const Value& digest = claim.at({"critical", "image", "docker-manifest-digest"});
  if (digest.as_string() != image.text()) {
    return fail("the signature is for another image, {}", quote(digest.as_string()));
  }
  const Value& annotations = claim["optional"];
  return judge_layer(*rules_, opened, {.annotations = annotations.is_map() ? annotations : Value()},
                     now);
}

Result<Verified> Verifier::verify_attestation(const Layer& layer, const Digest& image,
                                              Timestamp now) const {
  const ClearsOpensslErrors clears;
  KEELSON_TRY(const SignedLayer opened, open_layer(*rules_, layer, true));
  Verified verified;
  KEELSON_CHECK(opened.envelope->read_statement(Content(image), verified));
  return judge_layer(*rules_, opened, std::move(verified), now);
}

Result<Verified> Verifier::verify_blob(const Layer& layer, Timestamp now) const {
  const ClearsOpensslErrors clears;
  KEELSON_TRY(const SignedLayer opened, open_layer(*rules_, layer, false));
  return judge_layer(*rules_, opened, {}, now);
}

Result<std::string> Verifier::log_query(const Layer& layer) const {
  const ClearsOpensslErrors clears;
  Result<SignedLayer> opened = open_layer(*rules_, layer, true);
  if (!opened) opened = open_layer(*rules_, layer, false);
  if (!opened) return opened.error();
  return to_json(log_search(opened->signature(), opened->hash));
}

}  // namespace keelson::policy::sigstore
