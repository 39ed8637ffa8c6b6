// Sigstore's bundles, which hold one signature and all its evidence.

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/dsse.h"
#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/rules.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxBundleTimestamps = 8;

// The 1, 2 or 3 of v0.1 to v0.3.
Result<int> bundle_version(std::string_view type) {
  for (const int version : {3, 2, 1}) {
    if (type == fmt::format("application/vnd.dev.sigstore.bundle.v0.{}+json", version) ||
        type == fmt::format("application/vnd.dev.sigstore.bundle+json;version=0.{}", version)) {
      return version;
    }
  }
  return fail("the bundle's media type {} is not supported", quote(type));
}

// The signer's comes first. There are none for a key.
Result<std::vector<std::string>> bundle_certificates(const Value& material, int version) {
  const Value& single = material["certificate"];
  const Value& chain = proto_field(material, "x509CertificateChain");
  const Value& key = proto_field(material, "publicKey");
  if (std::ranges::count(std::array{single.is_null(), chain.is_null(), key.is_null()}, false) !=
      1) {
    return Error("the bundle must have one of a certificate, a chain and a public key");
  }
  std::vector<std::string> ders;
  if (!key.is_null()) return ders;
  const std::span<const Value> items =
      single.is_null() ? chain["certificates"].items() : std::span(&single, 1);
  if (items.empty()) return Error("the bundle's certificate chain is empty");
  if (version >= 3 && single.is_null()) {
    return Error("a v0.3 bundle must have one certificate, and not a chain");
  }
  if (items.size() > kMaxChainLength) {
    return fail("the bundle has more than {} certificates", kMaxChainLength);
  }
  for (const Value& item : items) {
    KEELSON_TRY(ders.emplace_back(), proto_bytes(item, "rawBytes"));
    if (ders.size() == 1) continue;
    KEELSON_TRY(const Certificate issuer, Certificate::parse(ders.back()));
    if (issuer.names_as_issuer(issuer) && issuer.is_signed_by(issuer)) {
      return Error("the bundle's chain holds a root certificate");
    }
  }
  return ders;
}

Result<Evidence> bundle_evidence(const Value& material, int version) {
  Evidence evidence;
  const Value& entries = proto_field(material, "tlogEntries");
  if (entries.size() > kMaxLogEntries) {
    return fail("the bundle has more than {} log entries", kMaxLogEntries);
  }
  for (const Value& item : entries.items()) {
    KEELSON_TRY(LogEntry entry, LogEntry::from_bundle(item));
    if (version == 1 && entry.promise.empty()) {
      return Error("the log entry has no signed entry timestamp, which a v0.1 bundle needs");
    }
    if (version > 1 && !entry.proof) {
      return Error("the log entry has no inclusion proof, which bundles need from v0.2");
    }
    for (const LogEntry& earlier : evidence.log_entries) {
      if (earlier.log_id == entry.log_id && earlier.index == entry.index) {
        return Error("the bundle has one log entry twice");
      }
    }
    evidence.log_entries.push_back(std::move(entry));
  }
  const Value& stamps =
      proto_field(proto_field(material, "timestampVerificationData"), "rfc3161Timestamps");
  if (stamps.size() > kMaxBundleTimestamps) {
    return fail("the bundle has more than {} timestamps", kMaxBundleTimestamps);
  }
  for (const Value& item : stamps.items()) {
    KEELSON_TRY(evidence.timestamps.emplace_back(), proto_bytes(item, "signedTimestamp"));
  }
  return evidence;
}

// The bundle's digest is only a hint, but one that disagrees shows that something is wrong.
Result<> check_digest_hint(const Value& hint, const Content& artifact) {
  if (hint.is_null()) return {};
  KEELSON_TRY(const Digest hinted, proto_digest(hint));
  if (artifact.digest(hinted.hash) == hinted) return {};
  return fail("the bundle is for {}, and not for {}", quote(hinted.text()),
              artifact.usual_digest().text());
}

Result<Verified> verify_whole_bundle(const Verifier::Rules& rules, std::string_view json,
                                     const Content& artifact, Timestamp now) {
  const ClearsOpensslErrors clears;
  KEELSON_TRY(const Value bundle, parse_object(json, "the bundle", kMaxSignedBytes));
  KEELSON_TRY(const int version, bundle_version(proto_field(bundle, "mediaType").as_string()));
  const Value& material = proto_field(bundle, "verificationMaterial");
  KEELSON_TRY(const std::vector<std::string> ders, bundle_certificates(material, version));
  KEELSON_TRY(Evidence evidence, bundle_evidence(material, version));
  KEELSON_TRY(const Signer signer, rules.signer(ders.empty() ? "" : ders[0]));
  if (!ders.empty()) evidence.intermediates.assign(ders.begin() + 1, ders.end());
  evidence.needs_timestamp = rules.has_tsa_chain;

  const Value& plain = proto_field(bundle, "messageSignature");
  const Value& enveloped = proto_field(bundle, "dsseEnvelope");
  if (plain.is_null() == enveloped.is_null()) {
    return Error("the bundle must have either a message signature or a DSSE envelope");
  }
  if (enveloped.is_null()) {
    KEELSON_TRY(const std::string bytes, proto_bytes(plain, "signature"));
    KEELSON_CHECK(check_digest_hint(proto_field(plain, "messageDigest"), artifact));
    if (!rules.signed_with(signer, artifact, bytes)) return invalid_signature(signer);
    evidence.stamped = bytes;
    return rules.judge({signer, bytes, artifact}, evidence, {}, now);
  }
  KEELSON_TRY(const Envelope envelope, Envelope::read(enveloped));
  if (envelope.signatures.size() != 1) return Error("a bundle's envelope must have one signature");
  const Signature signature{signer, envelope.signatures[0], Content(envelope.message),
                            envelope.payload};
  if (!rules.signed_with(signer, signature.message, signature.bytes)) {
    return invalid_signature(signer);
  }
  Verified verified;
  KEELSON_CHECK(envelope.read_statement(artifact, verified));
  evidence.stamped = signature.bytes;
  return rules.judge(signature, evidence, std::move(verified), now);
}

}  // namespace

Result<Verified> Verifier::verify_bundle(std::string_view json, const Digest& artifact,
                                         Timestamp now) const {
  return verify_whole_bundle(*rules_, json, Content(artifact), now);
}

Result<Verified> Verifier::verify_bundle_of(std::string_view json, std::string_view content,
                                            Timestamp now) const {
  return verify_whole_bundle(*rules_, json, Content(content), now);
}

}  // namespace keelson::policy::sigstore
