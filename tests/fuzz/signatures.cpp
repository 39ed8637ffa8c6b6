#include "keelson/value/json.h"

#include "apps/policy/sigstore/identity.h"
#include "apps/policy/sigstore/log_body.h"
#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/sct.h"
#include "apps/policy/sigstore/testing/parts.h"
#include "apps/policy/sigstore/timestamp.h"
#include "apps/policy/sigstore/tuf.h"
#include "apps/policy/sigstore/tuf_metadata.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

namespace sigstore = policy::sigstore;

// The seeds were signed at this time, for the digest of "image".
constexpr Timestamp kSignedAt{1'800'000'000s};

// The seeds of the target `trust` are what the other targets' seeds were signed under.
struct SeedTrust {
  std::vector<std::string> seeds = read_inputs({.name = "trust"}).value().seeds;
  sigstore::TrustedRoot root = sigstore::TrustedRoot::parse(seeds.at(0)).value();
  sigstore::PublicKey key = sigstore::PublicKey::parse_pem(seeds.at(1)).value();
  sigstore::Verifier keyless = sigstore::Verifier::make({}, root).value();
  sigstore::Verifier keyed = sigstore::Verifier::make({.key = seeds.at(1)}, root).value();
  sigstore::NotaryVerifier notary = sigstore::NotaryVerifier::make(seeds.at(2)).value();
  sigstore::Digest image = sigstore::Digest::of("image");
  sigstore::TestKey tuf_key;
};

const SeedTrust& seed_trust() {
  static const SeedTrust kTrust;
  return kTrust;
}

// The fuzzer has no private key, so whatever verifies must say what the seeds say.
Verdict says_what_was_signed(const Result<sigstore::Verified>& verified) {
  if (ERR_peek_error() != 0) return Error("an error is left in OpenSSL's queue");
  if (!verified) return false;
  if (verified->annotations != Value::map({{"team", "a"}}) ||
      verified->signed_at.value_or(kSignedAt) != kSignedAt) {
    return Error("something that was not signed is believed");
  }
  return true;
}

}  // namespace

Verdict sigstore_bundle(std::string_view input) {
  const SeedTrust& trust = seed_trust();
  return says_what_was_signed(trust.keyed.verify_bundle(input, trust.image, kSignedAt));
}

Verdict cosign_layer(std::string_view input) {
  const SeedTrust& trust = seed_trust();
  const Value parts = parse_json(input).value_or(Value());
  const sigstore::Layer layer{to_json(parts["payload"]), parts["annotations"],
                              to_json(parts["reply"])};
  const sigstore::Verifier& verifier =
      layer.annotations.contains(sigstore::kCertificateAnnotation) ? trust.keyless : trust.keyed;
  return says_what_was_signed(parts["payload"].contains("payloadType")
                                  ? verifier.verify_attestation(layer, trust.image, kSignedAt)
                                  : verifier.verify_signature(layer, trust.image, kSignedAt));
}

Verdict notary_signature(std::string_view input) {
  const SeedTrust& trust = seed_trust();
  return says_what_was_signed(
      trust.notary.verify(input.starts_with('{') ? sigstore::kNotaryJws : sigstore::kNotaryCose,
                          input, trust.image, kSignedAt));
}

Verdict signing_evidence(std::string_view input) {
  const sigstore::ClearsOpensslErrors clears;
  const sigstore::TrustedRoot::Contents& trust = seed_trust().root.contents();
  if (const auto time = sigstore::verify_timestamp(input, "image", trust.timestamp_authorities)) {
    if (*time != kSignedAt) return Error("a time that was not signed is believed");
    return true;
  }
  if (const auto certificate = sigstore::Certificate::parse(input)) {
    const sigstore::CertificatePath path{{*certificate, trust.certificate_authorities[0].chain[0]}};
    const bool named = !sigstore::CertifiedIdentity(*certificate).subjects.empty();
    return path.check_constraints(sigstore::Usage::code_signing) &&
           sigstore::check_sct(path, trust.ct_logs) && named;
  }
  const sigstore::Signature signature{
      {seed_trust().key}, "sig", sigstore::Content("image"), "image", "image"};
  return sigstore::check_log_body(parse_json(input).value_or(Value()), signature).has_value();
}

Verdict trust_material(std::string_view input) {
  const std::string text(input);
  return sigstore::TrustedRoot::parse(input) ||
         (!text.empty() && (sigstore::Verifier::make({.key = text}) ||
                            sigstore::Verifier::make({.roots = text, .tsa_chain = text})));
}

Verdict tuf_repository(std::string_view input) {
  const sigstore::TestKey& key = seed_trust().tuf_key;
  // The parts name the key as "k".
  const auto sign = [&](const Value& body) {
    if (!sigstore::canonical_json(body)) return std::string();
    const Value file = parse_json(sigstore::tuf_sign(body, {&key, 1})).value_or(Value());
    return to_json(
        file.with("signatures", Value::array({file["signatures"][0UZ].with("keyid", "k")})));
  };
  if (sigstore::TufClient::make(input)) return true;
  const Value parts = parse_json(input).value_or(Value());
  if (!parts.is_array()) return false;
  auto client =
      sigstore::TufClient::make(sign(parts[0UZ].with({"keys", "k"}, sigstore::tuf_key(key))));
  if (!client) return false;
  client->begin(kSignedAt);
  for (const Value& part : parts.items().subspan(1)) {
    const std::optional<sigstore::TufRequest> request = client->next();
    if (!request) break;
    std::string_view name = request->path;
    if (name.starts_with("targets/")) name.remove_prefix(8);
    if (name == ".." || name.find_first_of("/\\?# \r\n") != std::string_view::npos) {
      return Error("a path leaves the mirror's folder");
    }
    const std::string file = part.is_string() ? std::string(part.as_string()) : sign(part);
    if (!client->receive(part.is_null() ? std::nullopt : std::optional<std::string_view>(file))) {
      return false;
    }
  }
  return !client->next();
}

}  // namespace keelson::fuzz
