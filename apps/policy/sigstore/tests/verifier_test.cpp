#include <openssl/err.h>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/testing/parts.h"
#include "apps/policy/sigstore/tests/outcome.h"

namespace keelson::policy::sigstore {
namespace {

const Digest kImage = Digest::of("image");
const Digest kOtherImage = Digest::of("another image");
// Long after the ten minutes of a certificate.
constexpr Timestamp kLater = kNow + 720h;

const TestSigstore& instance() {
  static const TestSigstore kInstance(kNow);
  return kInstance;
}

Verifier verifier_of(const Attestor& attestor,
                     const std::string& trust = instance().trusted_root_json()) {
  return Verifier::make(attestor, TrustedRoot::parse(trust).value()).value();
}

Result<Verified> check_signature(const Attestor& attestor, const Layer& layer,
                                 Timestamp now = kLater) {
  return verifier_of(attestor).verify_signature(layer, kImage, now);
}

Layer annotated(Layer layer, std::string_view name, const Value& value) {
  layer.annotations = layer.annotations.with(name, value);
  return layer;
}

// The JSON with the value at `pointer` set.
std::string with_value(std::string_view json, std::string_view pointer, const Value& value) {
  const Value patch = Value::map({{"op", "add"}, {"path", pointer}, {"value", value}});
  return to_json(apply_json_patch(parse_json(json).value(), Value::array({patch})).value());
}

std::string test_bundle(const TestSigning& how = {}) {
  return instance().bundle(kImage, kCosignSignPredicate, Value::map(), how);
}

TEST(Verifier, AcceptsEachKindOfKeyAndNoOtherKey) {
  using enum TestKey::Type;
  for (const TestKey::Type type : {p256, p384, rsa, ed25519}) {
    const TestKey key(type);
    const Layer layer = instance().sign(kImage, {.key = key});
    EXPECT_EQ(outcome(check_signature({.key = key.public_pem()}, layer)), "ok");
    EXPECT_EQ(outcome(verifier_of({.key = key.public_pem()})
                          .verify_bundle(test_bundle({.key = key}), kImage, kLater)),
              "ok");
    EXPECT_TRUE(refused(check_signature({.key = TestKey().public_pem()}, layer), "invalid signat"));
    EXPECT_TRUE(refused(check_signature({}, layer), "no certificate found"));
    EXPECT_EQ(ERR_peek_error(), 0U);
  }
}

TEST(Verifier, UsesTheHashThatThePolicyNames) {
  const TestKey key(TestKey::Type::rsa);
  const Layer layer{
      "blob", Value().with(kSignatureAnnotation, encode_base64(key.sign("blob", Hash::sha512)))};
  Attestor attestor{.key = key.public_pem(), .ignore_tlog = true};
  EXPECT_FALSE(attestor.needs_trusted_root());
  EXPECT_TRUE(refused(verifier_of(attestor).verify_blob(layer, kNow), "invalid signature"));
  attestor.signature_algorithm = "sha512";
  EXPECT_EQ(outcome(verifier_of(attestor).verify_blob(layer, kNow)), "ok");
  EXPECT_TRUE(refused(verifier_of(attestor).verify_blob({"blob!", layer.annotations}, kNow),
                      "invalid signature"));
}

TEST(Verifier, NamesTheFaultsOfAnAttestor) {
  const std::string key = TestKey().public_pem();
  for (const auto& [attestor, reason] : std::vector<std::pair<Attestor, std::string_view>>{
           {{.key = "awskms:///alias/a"}, "no PEM block"},
           {{.key = key + key}, "more than 1 PEM"},
           {{.key = instance().services().root.pem()}, "not a public key"},
           {{.key = key, .signature_algorithm = "md5"}, "invalid signature algorithm"},
           {{.key = key, .identities = {{.subject = "a"}}}, "mutually exclusive"},
           {{.identities = {{.subject_regexp = "("}}}, "invalid regexp for subject"},
           {{.identities = {{.extensions = {{"a", "b"}}}}}, "invalid certificate extension a"},
           {{.roots = key}, "not a certificate"},
           {{.roots = instance().roots() + "-----BEGIN CERTIFICATE-----\nAA"}, "3 is malformed"},
           {{.rekor_keys = " "}, "Rekor public keys"}}) {
    EXPECT_TRUE(refused(Verifier::make(attestor), reason)) << reason;
  }
}

TEST(Verifier, SaysWhoSignedWhatAndWhen) {
  const TestSigning how{.annotations = Value::map({{"team", "a"}})};
  const Value predicate = Value::map({{"critical", 0}});
  const Verifier verifier = verifier_of({});
  const auto attested = verifier.verify_attestation(
      instance().attest(kImage, "scan", predicate, how), kImage, kLater);
  for (const auto& verified : {check_signature({}, instance().sign(kImage, how)), attested,
                               verifier.verify_bundle(test_bundle(how), kImage, kLater)}) {
    ASSERT_EQ(outcome(verified), "ok");
    EXPECT_EQ(verified->subjects, std::vector{how.subject});
    EXPECT_EQ(verified->issuer, how.issuer);
    EXPECT_EQ(verified->annotations, how.annotations);
    EXPECT_EQ(verified->signed_at, kNow);
    EXPECT_EQ(verified->log_index, 1);
    EXPECT_FALSE(verified->valid_until);
  }
  EXPECT_EQ(attested->statement["predicate"], predicate);
}

// CVE-2022-47633 and CVE-2023-47630.
TEST(Verifier, RefusesWhatWasSignedForAnotherImage) {
  const Verifier verifier = verifier_of({});
  EXPECT_TRUE(refused(check_signature({}, instance().sign(kOtherImage)), "for another image"));
  EXPECT_TRUE(refused(
      verifier.verify_attestation(instance().attest(kOtherImage, "scan", {}), kImage, kLater),
      "no subject with the digest"));
  EXPECT_TRUE(refused(verifier.verify_bundle(test_bundle(), kOtherImage, kLater), "no subject"));
}

// CVE-2025-29778.
TEST(Verifier, MatchesEveryFieldOfAnIdentity) {
  const Layer layer = instance().sign(kImage, {.subject = "a.b@example.com",
                                               .issuer = "https://id.test",
                                               .extensions = {{"1.3.6.1.4.1.57264.1.2", "push"}}});
  for (const auto& [identity, expected] : std::vector<std::pair<Identity, std::string_view>>{
           {{.subject = "a.b@example.com", .issuer = "https://id.test"}, "ok"},
           {{.subject = "a.?@*", .issuer = "https://*", .wildcards = true}, "ok"},
           {{.subject_regexp = "example", .issuer_regexp = "test$"}, "ok"},
           {{.extensions = {{"githubWorkflowTrigger", "p*"}}, .wildcards = true}, "ok"},
           {{.subject = "a.?@*"}, "subject mismatch: expected a.?@*, received a.b@example.com"},
           {{.subject = "*@example.co", .wildcards = true}, "subject mismatch"},
           {{.subject = "a..@*", .wildcards = true}, "subject mismatch"},
           {{.subject = "a.b@example.com", .subject_regexp = "^b"}, "subject mismatch"},
           {{.issuer_regexp = "^id"}, "issuer mismatch: expected ^id, received https://id.test"},
           {{.extensions = {{"1.3.6.1.4.1.57264.1.5", "a/b"}}}, "extension mismatch"}}) {
    const Result<Verified> verified = check_signature({.identities = {identity}}, layer);
    EXPECT_TRUE(outcome(verified).starts_with(expected)) << outcome(verified);
    EXPECT_TRUE(verified || verified.error().reason() == kIdentityMismatch);
  }
  EXPECT_EQ(outcome(check_signature(
                {.identities = {{.subject = "c"}, {.subject = "a.b@example.com"}}}, layer)),
            "ok");
}

// CVE-2022-23649 and CVE-2026-22703.
TEST(Verifier, RefusesAValidLogEntryForSomethingElse) {
  const TestKey key;
  const Attestor attestor{.key = key.public_pem()};
  const Layer layer = instance().sign(kImage, {.key = key});
  const auto with_entry_of = [&](const Layer& other) {
    return check_signature(
        attestor, annotated(layer, kLogEntryAnnotation, other.annotations[kLogEntryAnnotation]));
  };
  EXPECT_TRUE(refused(with_entry_of(instance().sign(kOtherImage, {.key = key})), "other content"));
  EXPECT_TRUE(refused(with_entry_of(instance().sign(kImage, {.key = key})), "another signature"));
  EXPECT_TRUE(refused(with_entry_of(instance().attest(kImage, "a", {})), "cannot stand for"));

  for (const Attestor& each : {attestor, Attestor{}}) {
    Layer unlogged = instance().sign(
        kImage, {.key = each.key.empty() ? std::nullopt : std::optional(key), .log = false});
    unlogged.log_reply = instance().log_reply(with_value(
        verifier_of(each).log_query(unlogged).value(),
        "/entries/0/spec/signature/publicKey/content", encode_base64(TestKey().public_pem())));
    EXPECT_TRUE(refused(check_signature(each, unlogged),
                        each.key.empty() ? "for another certificate" : "for another key"));
  }
}

TEST(Verifier, BelievesOnlyWhatATrustedLogSigned) {
  const Layer layer = instance().sign(kImage);
  const std::string moved = with_value(layer.annotations[kLogEntryAnnotation].as_string(),
                                       "/Payload/integratedTime", 1'800'000'001);
  EXPECT_TRUE(refused(check_signature({}, annotated(layer, kLogEntryAnnotation, moved)),
                      "signed entry timestamp is invalid"));
  EXPECT_TRUE(
      refused(check_signature({.rekor_keys = TestKey().public_pem()}, layer), "unknown log"));
  // Without the promise, nothing vouches for the entry's time.
  const std::string bundle =
      with_value(test_bundle(), "/verificationMaterial/tlogEntries/0/inclusionPromise", {});
  EXPECT_TRUE(refused(verifier_of({}).verify_bundle(bundle, kImage, kNow), "no RFC 3161"));
}

TEST(Verifier, AsksRekorWhenNoEntryIsAttached) {
  const Verifier verifier = verifier_of({});
  for (const bool attests : {false, true}) {
    Layer layer = attests ? instance().attest(kImage, "scan", {}, {.log = false})
                          : instance().sign(kImage, {.log = false});
    const auto verify = [&] {
      return attests ? verifier.verify_attestation(layer, kImage, kLater)
                     : verifier.verify_signature(layer, kImage, kLater);
    };
    ASSERT_FALSE(verify());
    EXPECT_EQ(verify().error().reason(), kNeedsLogEntry);
    layer.log_reply = "[]";
    EXPECT_TRUE(refused(verify(), "signature not found in transparency log"));
    layer.log_reply = "<html>";
    EXPECT_TRUE(refused(verify(), "not a JSON array"));
    layer.log_reply = instance().log_reply(verifier.log_query(layer).value());
    EXPECT_EQ(outcome(verify()), "ok");
  }
}

// CVE-2022-35929, CVE-2022-35930 and CVE-2026-39395.
TEST(Verifier, ReadsAnAttestationsTypeFromTheSignedBytes) {
  const TestKey key;
  const Verifier verifier = verifier_of({.key = key.public_pem(), .ignore_tlog = true});
  const Layer layer =
      annotated(instance().attest(kImage, "scan", {}, {.key = key}), "predicateType", "sbom");
  EXPECT_EQ(verifier.verify_attestation(layer, kImage, kNow).value().predicate_type(), "scan");

  const auto attest = [&](std::string_view type, std::string_view payload) {
    const std::string signature =
        key.sign(fmt::format("DSSEv1 {} {} {} {}", type.size(), type, payload.size(), payload));
    const Value envelope =
        Value::map({{"payloadType", type},
                    {"payload", encode_base64(payload)},
                    {"signatures", Value::array({Value().with("sig", encode_base64(signature))})}});
    return verifier.verify_attestation({to_json(envelope)}, kImage, kNow);
  };
  EXPECT_TRUE(refused(attest("application/vnd.in-toto+json", "{"), "statement is not JSON"));
  EXPECT_TRUE(refused(attest("application/vnd.in-toto+json", "{}"), "no predicateType"));
  EXPECT_TRUE(refused(attest("text/plain", "{}"), "not an in-toto statement"));
}

TEST(Verifier, JudgesACertificateAtTheTimeOfAStampOrElseNow) {
  const Attestor attestor{.tsa_chain = instance().tsa_chain(), .ignore_tlog = true};
  const Layer bare = instance().sign(kImage, {.log = false});
  EXPECT_EQ(check_signature(attestor, bare, kNow).value().valid_until, kNow + 10min);
  EXPECT_TRUE(refused(check_signature(attestor, bare), "signing certificate was not valid"));

  const TestSigning how{.log = false, .timestamp = true};
  const Layer stamped = instance().sign(kImage, how);
  const Verifier verifier = verifier_of(attestor);
  EXPECT_EQ(outcome(check_signature(attestor, stamped)), "ok");
  EXPECT_EQ(
      outcome(verifier.verify_attestation(instance().attest(kImage, "a", {}, how), kImage, kLater)),
      "ok");
  EXPECT_EQ(
      outcome(verifier_of({.ignore_tlog = true}).verify_bundle(test_bundle(how), kImage, kLater)),
      "ok");
  EXPECT_TRUE(refused(verifier.verify_bundle(test_bundle(), kImage, kNow), "no RFC 3161"));
  EXPECT_TRUE(
      refused(check_signature(attestor, annotated(bare, kTimestampAnnotation,
                                                  stamped.annotations[kTimestampAnnotation])),
              "for another signature"));
}

TEST(Verifier, TakesItsTrustFromPemAlone) {
  Attestor attestor{.roots = instance().services().root.pem(),
                    .rekor_keys = instance().rekor_keys()};
  EXPECT_TRUE(attestor.needs_trusted_root());
  attestor.ct_log_keys = instance().ct_log_keys();
  EXPECT_FALSE(attestor.needs_trusted_root());
  const Verifier verifier = Verifier::make(attestor).value();
  const Layer layer = instance().sign(kImage);
  EXPECT_EQ(outcome(verifier.verify_signature(layer, kImage, kLater)), "ok");
  EXPECT_TRUE(
      refused(verifier.verify_signature(annotated(layer, kChainAnnotation, ""), kImage, kLater),
              "unknown authority"));
  // This root has the same name as the right one, and replaces the trusted root's.
  EXPECT_TRUE(
      refused(check_signature({.roots = TestSigstore(kNow).roots()}, layer), "unknown authority"));
}

TEST(Verifier, RequiresAnSctFromATrustedLog) {
  const Layer without = instance().sign(kImage, {.sct = false});
  EXPECT_TRUE(refused(check_signature({}, without), "no embedded SCT"));
  EXPECT_EQ(outcome(check_signature({.ignore_sct = true}, without)), "ok");
  EXPECT_TRUE(
      refused(check_signature({.ct_log_keys = TestKey().public_pem()}, instance().sign(kImage)),
              "unknown certificate transparency log"));
  const std::string trust =
      with_value(instance().trusted_root_json(), "/ctlogs/0/publicKey/rawBytes",
                 encode_base64(TestKey().public_der()));
  EXPECT_TRUE(refused(verifier_of({}, trust).verify_bundle(test_bundle(), kImage, kLater),
                      "SCT has an invalid signature"));
}

TEST(Verifier, TakesACertificateAsAKeyOrWithItsChain) {
  const TestKey key;
  const std::string certificate =
      TestCertificate::issue(key, {"ci", kNow, kNow + 1h, leaf_extensions("codeSigning")},
                             &instance().services().root)
          .pem();
  const Layer layer = instance().sign(kImage, {.key = key});
  EXPECT_EQ(outcome(check_signature({.certificate = encode_base64(certificate)}, layer)), "ok");
  Attestor attestor{.certificate = certificate, .certificate_chain = instance().roots()};
  EXPECT_EQ(outcome(check_signature(attestor, layer)), "ok");
  attestor.ignore_tlog = true;
  EXPECT_TRUE(refused(check_signature(attestor, layer), "was not valid"));
  attestor.certificate_chain = TestNotary(kNow).certificate();
  EXPECT_TRUE(refused(check_signature(attestor, layer, kNow), "unknown authority"));
}

// CVE-2026-54787.
TEST(Verifier, TrustsKeysOnlyWithinTheirValidity) {
  const std::string logged = test_bundle();
  const std::string stamped = test_bundle({.log = false, .timestamp = true});
  for (const std::string_view part : {"/tlogs/0/publicKey", "/ctlogs/0/publicKey",
                                      "/certificateAuthorities/0", "/timestampAuthorities/0"}) {
    const bool is_tsa = part.starts_with("/timestamp");
    const auto verify = [&](std::string_view bound, Timestamp time) {
      const std::string trust =
          with_value(instance().trusted_root_json(), fmt::format("{}/validFor/{}", part, bound),
                     format_timestamp(time));
      return verifier_of({.ignore_tlog = is_tsa}, trust)
          .verify_bundle(is_tsa ? stamped : logged, kImage, kLater);
    };
    EXPECT_EQ(outcome(verify("start", kNow)), "ok") << part;
    EXPECT_EQ(outcome(verify("end", kNow)), "ok") << part;
    EXPECT_TRUE(refused(verify("start", kNow + 1s), "was not valid")) << part;
    EXPECT_TRUE(refused(verify("end", kNow - 1s), "was not valid")) << part;
  }
}

// The limits are the lesson of CVE-2023-46737, CVE-2024-29902 and CVE-2024-45395.
TEST(Verifier, RefusesMalformedAndOversizedBundlesByName) {
  const std::string bundle = test_bundle({.timestamp = true});
  const Value whole = parse_json(bundle).value();
  const Value& material = whole["verificationMaterial"];
  const auto copies = [](std::size_t count, const Value& item) {
    return Value::array(std::vector(count, item));
  };
  const Verifier verifier = verifier_of({});
  const Value& entry = material["tlogEntries"][0UZ];
  const std::string first = "/verificationMaterial/tlogEntries/0";
  for (const auto& [pointer, value, reason] :
       std::vector<std::tuple<std::string, Value, std::string_view>>{
           {"/mediaType", "application/vnd.dev.sigstore.bundle.v0.4+json", "is not supported"},
           {"/messageSignature", Value::map(), "either a message signature or"},
           {"/padding", std::string(kMaxSignedBytes, 'a'), "larger than"},
           {"/dsseEnvelope/signatures", copies(2, whole["dsseEnvelope"]["signatures"][0UZ]),
            "must have one signature"},
           {"/dsseEnvelope/signatures", copies(17, {}), "more than 16 signatures"},
           {"/verificationMaterial/publicKey", Value::map(), "must have one of"},
           {"/verificationMaterial/certificate/rawBytes", "AAAA", "certificate is malformed"},
           {"/verificationMaterial/tlogEntries", {}, "not found in transparency log"},
           {"/verificationMaterial/tlogEntries", copies(2, entry), "one log entry twice"},
           {"/verificationMaterial/tlogEntries", copies(33, entry), "more than 32 log entries"},
           {"/verificationMaterial/timestampVerificationData/rfc3161Timestamps", copies(9, {}),
            "more than 8 timestamps"},
           {first + "/kindVersion/kind", "intoto", "not that of its body"},
           {first + "/inclusionProof", {}, "no inclusion proof"},
           {first + "/inclusionProof/checkpoint", {}, "no checkpoint"},
           {first + "/inclusionProof/logIndex", "2", "past its tree"},
           {first + "/inclusionProof/hashes", {}, "lacks a hash"},
           {first + "/inclusionProof/hashes/-", "AAAA", "too many hashes"}}) {
    EXPECT_TRUE(
        refused(verifier.verify_bundle(with_value(bundle, pointer, value), kImage, kLater), reason))
        << pointer;
  }
  std::string chain;
  for (int i = 0; i < 13; ++i) chain += instance().services().root.pem();
  EXPECT_TRUE(
      refused(check_signature({}, annotated(instance().sign(kImage), kChainAnnotation, chain)),
              "more than 12"));
}

TEST(Digest, ReadsOnlyItsOwnForm) {
  EXPECT_EQ(Digest::of("abc").text(),
            "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  const Digest wide = Digest::of("abc", Hash::sha512);
  EXPECT_EQ(Digest::parse(wide.text()).value(), wide);
  for (const std::string& text : {"sha256:" + wide.hex(), "sha256:" + std::string(64, 'A'),
                                  "md5:" + wide.hex(), wide.hex(), std::string("sha256:")}) {
    EXPECT_FALSE(Digest::parse(text)) << text;
  }
}

}  // namespace
}  // namespace keelson::policy::sigstore
