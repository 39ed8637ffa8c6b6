#include "keelson/base/text.h"
#include "keelson/expr/strings.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/testing/parts.h"

namespace keelson::policy::sigstore {
namespace {

using Services = TestSigstore::Services;

constexpr std::string_view kTestPayloadType = "application/vnd.in-toto+json";
constexpr int kTestLogIndex = 1;

Services start_services(Timestamp now) {
  const auto issue = [&](std::string name, TestExtensions extensions,
                         const TestCertificate* issuer) {
    return TestCertificate::issue(
        TestKey(TestKey::Type::p384),
        {std::move(name), now - 24h, now + 87600h, std::move(extensions), {}, Hash::sha384},
        issuer);
  };
  const TestCertificate root = issue("test root", authority_extensions(), nullptr);
  return {now,
          root,
          issue("test fulcio", authority_extensions(), &root),
          issue("test timestamps", leaf_extensions("critical,timeStamping"), &root),
          TestKey(),
          TestKey()};
}

Value raw_bytes(std::string_view der) { return Value::map({{"rawBytes", encode_base64(der)}}); }

Value hash_field(std::string_view content) {
  return Value::map({{"algorithm", "sha256"}, {"value", Digest::of(content).hex()}});
}

Value log_record(std::string_view kind, Value spec) {
  return Value::map({{"apiVersion", "0.0.1"}, {"kind", kind}, {"spec", std::move(spec)}});
}

// The key that signs, and its certificate if it is keyless.
struct TestIdentity {
  TestIdentity(const Services& services, const TestSigning& how)
      : key(how.key ? *how.key : TestKey()) {
    if (how.key) return;
    TestExtensions extensions = leaf_extensions("codeSigning");
    extensions["subjectAltName"] =
        (how.subject.contains("://") ? "critical,URI:" : "critical,email:") + how.subject;
    extensions["1.3.6.1.4.1.57264.1.1"] = "DER:" + expr::encode_hex(how.issuer);
    extensions["1.3.6.1.4.1.57264.1.8"] = "ASN1:UTF8String:" + how.issuer;
    for (const auto& [oid, text] : how.extensions)
      extensions[oid] = "DER:" + expr::encode_hex(text);
    certificate = TestCertificate::issue(
        key,
        {"", services.now, services.now + 10min, extensions,
         how.sct ? std::optional(services.ct_log) : std::nullopt, Hash::sha384},
        &services.fulcio);
  }

  std::string logged() const {
    return encode_base64(certificate ? certificate->pem() : key.public_pem());
  }

  TestKey key;
  std::optional<TestCertificate> certificate;
};

// An entry that is the second of the two in its log.
struct TestEntry {
  TestEntry(const Services& services, const Value& record)
      : log_id(Digest::of(services.rekor.public_der())),
        payload(Value::map({{"body", encode_base64(to_json(record))},
                            {"integratedTime", services.now.time_since_epoch() / 1s},
                            {"logID", log_id.hex()},
                            {"logIndex", kTestLogIndex}})),
        promise(encode_base64(services.rekor.sign(to_json(payload)))),
        sibling(Digest::of("another entry")),
        root(Digest::of('\1' + sibling.bytes + Digest::of('\0' + to_json(record)).bytes)) {
    const std::string note = fmt::format("rekor.test - 1\n2\n{}\n", encode_base64(root.bytes));
    checkpoint = fmt::format("{}\n\u2014 rekor.test {}\n", note,
                             encode_base64(log_id.bytes.substr(0, 4) + services.rekor.sign(note)));
  }

  Value proof(std::string (*encode)(std::string_view), Value note) const {
    return Value::map({{"logIndex", kTestLogIndex},
                       {"treeSize", 2},
                       {"rootHash", encode(root.bytes)},
                       {"hashes", Value::array({encode(sibling.bytes)})},
                       {"checkpoint", std::move(note)}});
  }

  Digest log_id;
  Value payload;
  std::string promise;
  Digest sibling;
  Digest root;
  std::string checkpoint;
};

// A TimeStampResp whose status is "granted", in base64.
std::string granted_stamp(const Services& services, std::string_view message) {
  const std::string parts = big_endian(0x3003020100, 5) + services.tsa.stamp(message, services.now);
  return encode_base64("\x30\x82" + big_endian(parts.size(), 2) + parts);
}

Value layer_annotations(const Services& services, const TestIdentity& identity,
                        const TestSigning& how, const Value& record, std::string_view stamped) {
  Value annotations = Value::map({{kSignatureAnnotation, ""}});
  if (identity.certificate) {
    annotations = annotations.with(kCertificateAnnotation, identity.certificate->pem())
                      .with(kChainAnnotation, services.fulcio.pem() + services.root.pem());
  }
  if (how.log) {
    const TestEntry entry(services, record);
    annotations = annotations.with(
        kLogEntryAnnotation,
        to_json(Value::map({{"SignedEntryTimestamp", entry.promise}, {"Payload", entry.payload}})));
  }
  if (!how.timestamp) return annotations;
  return annotations.with(
      kTimestampAnnotation,
      to_json(Value::map({{"SignedRFC3161Timestamp", granted_stamp(services, stamped)}})));
}

Value signed_envelope(const TestKey& key, const Digest& image, std::string_view predicate_type,
                      const Value& predicate, const Value& annotations) {
  Value subject = Value().with({"digest", hash_name(image.hash)}, image.hex());
  if (!annotations.is_null()) subject = subject.with("annotations", annotations);
  const std::string payload = to_json(Value::map({{"_type", "https://in-toto.io/Statement/v1"},
                                                  {"subject", Value::array({subject})},
                                                  {"predicateType", predicate_type},
                                                  {"predicate", predicate}}));
  const std::string signature = key.sign(fmt::format("DSSEv1 {} {} {} {}", kTestPayloadType.size(),
                                                     kTestPayloadType, payload.size(), payload));
  return Value::map(
      {{"payloadType", kTestPayloadType},
       {"payload", encode_base64(payload)},
       {"signatures", Value::array({Value::map({{"sig", encode_base64(signature)}})})}});
}

Value dsse_record(const Value& envelope, const Value& verifier) {
  const Value signature =
      Value::map({{"signature", envelope["signatures"][0UZ]["sig"]}, {"verifier", verifier}});
  return log_record(
      "dsse",
      Value::map({{"envelopeHash", hash_field(to_json(envelope))},
                  {"payloadHash", hash_field(*decode_base64(envelope["payload"].as_string()))},
                  {"signatures", Value::array({signature})}}));
}

}  // namespace

TestSigstore::TestSigstore(Timestamp now)
    : services_(std::make_shared<Services>(start_services(now))) {}

std::string TestSigstore::trusted_root_json() const {
  const Value valid = Value::map({{"start", format_timestamp(services_->now - 24h)}});
  const auto log = [&](const TestKey& key, std::string_view url) {
    return Value::array(
        {Value::map({{"baseUrl", url}, {"hashAlgorithm", "SHA2_256"}})
             .with("publicKey", raw_bytes(key.public_der())
                                    .with("keyDetails", "PKIX_ECDSA_P256_SHA_256")
                                    .with("validFor", valid))
             .with({"logId", "keyId"}, encode_base64(Digest::of(key.public_der()).bytes))});
  };
  const auto authority = [&](const TestCertificate& first) {
    return Value::array(
        {Value::map({{"validFor", valid}})
             .with({"certChain", "certificates"},
                   Value::array({raw_bytes(first.der), raw_bytes(services_->root.der)}))});
  };
  return to_json(
      Value::map({{"mediaType", "application/vnd.dev.sigstore.trustedroot+json;version=0.1"},
                  {"tlogs", log(services_->rekor, "https://rekor.test")},
                  {"ctlogs", log(services_->ct_log, "https://ct.test")},
                  {"certificateAuthorities", authority(services_->fulcio)},
                  {"timestampAuthorities", authority(services_->tsa)}}));
}

std::string TestSigstore::roots() const { return services_->fulcio.pem() + services_->root.pem(); }
std::string TestSigstore::rekor_keys() const { return services_->rekor.public_pem(); }
std::string TestSigstore::ct_log_keys() const { return services_->ct_log.public_pem(); }
std::string TestSigstore::tsa_chain() const { return services_->tsa.pem() + services_->root.pem(); }

Layer TestSigstore::sign(const Digest& image, const TestSigning& how) const {
  const Value critical = Value::map({{"type", "cosign container image signature"}})
                             .with({"identity", "docker-reference"}, "registry.test/app")
                             .with({"image", "docker-manifest-digest"}, image.text());
  return sign_blob(to_json(Value::map({{"critical", critical}, {"optional", how.annotations}})),
                   how);
}

Layer TestSigstore::sign_blob(std::string payload, const TestSigning& how) const {
  const TestIdentity identity(*services_, how);
  const std::string signature = identity.key.sign(payload);
  const Value spec = Value()
                         .with({"data", "hash"}, hash_field(payload))
                         .with({"signature", "content"}, encode_base64(signature))
                         .with({"signature", "publicKey", "content"}, identity.logged());
  return {std::move(payload),
          layer_annotations(*services_, identity, how, log_record("hashedrekord", spec), signature)
              .with(kSignatureAnnotation, encode_base64(signature))};
}

Layer TestSigstore::attest(const Digest& image, std::string_view predicate_type,
                           const Value& predicate, const TestSigning& how) const {
  const TestIdentity identity(*services_, how);
  const Value envelope =
      signed_envelope(identity.key, image, predicate_type, predicate, how.annotations);
  const std::string payload = to_json(envelope);
  return {payload, layer_annotations(*services_, identity, how,
                                     dsse_record(envelope, identity.logged()), payload)
                       .with("predicateType", predicate_type)};
}

std::string TestSigstore::bundle(const Digest& image, std::string_view predicate_type,
                                 const Value& predicate, const TestSigning& how) const {
  const TestIdentity identity(*services_, how);
  const Value envelope =
      signed_envelope(identity.key, image, predicate_type, predicate, how.annotations);
  Value material = identity.certificate
                       ? Value().with("certificate", raw_bytes(identity.certificate->der))
                       : Value().with({"publicKey", "hint"},
                                      encode_base64(Digest::of(identity.key.public_der()).bytes));
  if (how.log) {
    const TestEntry entry(*services_, dsse_record(envelope, identity.logged()));
    const Value item =
        Value::map({{"logIndex", kTestLogIndex},
                    {"integratedTime", entry.payload["integratedTime"]},
                    {"canonicalizedBody", entry.payload["body"]},
                    {"kindVersion", Value::map({{"kind", "dsse"}, {"version", "0.0.1"}})}})
            .with({"logId", "keyId"}, encode_base64(entry.log_id.bytes))
            .with({"inclusionPromise", "signedEntryTimestamp"}, entry.promise)
            .with("inclusionProof",
                  entry.proof(encode_base64, Value().with("envelope", entry.checkpoint)));
    material = material.with("tlogEntries", Value::array({item}));
  }
  if (how.timestamp) {
    const std::string signature = *decode_base64(envelope["signatures"][0UZ]["sig"].as_string());
    material = material.with(
        {"timestampVerificationData", "rfc3161Timestamps"},
        Value::array({Value().with("signedTimestamp", granted_stamp(*services_, signature))}));
  }
  return to_json(Value::map({{"mediaType", "application/vnd.dev.sigstore.bundle.v0.3+json"},
                             {"verificationMaterial", material},
                             {"dsseEnvelope", envelope}}));
}

std::string TestSigstore::log_reply(std::string_view query) const {
  Value record = parse_json(query).value_or(Value())["entries"][0UZ];
  // Rekor keeps only the hash of an envelope.
  if (record["kind"] == "intoto") {
    const Value hash = hash_field(record["spec"]["content"]["envelope"].as_string());
    record = record.with({"spec", "content"}, Value::map({{"hash", hash}}));
  }
  const TestEntry entry(*services_, record);
  const Value verification =
      Value::map({{"signedEntryTimestamp", entry.promise},
                  {"inclusionProof", entry.proof(expr::encode_hex, entry.checkpoint)}});
  return to_json(Value::array(
      {Value().with(entry.root.hex(), entry.payload.with("verification", verification))}));
}

}  // namespace keelson::policy::sigstore
