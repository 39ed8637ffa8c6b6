#include "apps/policy/sigstore/log_body.h"

#include "keelson/base/text.h"

#include "apps/policy/sigstore/encoding.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxLoggedSignatures = 16;

// What is malformed in a body reads as empty, and so matches nothing.
std::string logged_bytes(const Value& base64) {
  return decode_base64(base64.as_string()).value_or("");
}

// The DER of the certificate or key that Rekor v1 keeps as base64 of PEM.
std::string v1_verifier(const Value& base64) {
  const auto blocks = decode_pem(logged_bytes(base64), 1);
  return blocks ? blocks->front().der : "";
}

std::string v2_verifier(const Value& verifier) {
  const Value* certificate = verifier.find("x509Certificate");
  return logged_bytes((certificate != nullptr ? *certificate : verifier["publicKey"])["rawBytes"]);
}

Result<Digest> v1_digest(const Value& hash) {
  return Digest::parse(
      fmt::format("{}:{}", hash["algorithm"].as_string(), hash["value"].as_string()));
}

Result<> check_logged_digest(const Result<Digest>& logged, const Content& content) {
  if (!logged) return logged.error().within("the log entry is malformed");
  if (content.digest(logged->hash) == *logged) return {};
  return fail("the log entry is for other content, {}", logged->text());
}

Result<> check_logged_signer(std::string_view der, const Signer& signer) {
  if (signer.certificate) {
    if (der == signer.certificate->der()) return {};
    return Error("the log entry is for another certificate");
  }
  if (der == signer.key.der()) return {};
  // Someone who signs with a key may log a certificate for it.
  const Result<Certificate> certificate = Certificate::parse(der);
  const Result<PublicKey> key = certificate ? certificate->key() : PublicKey::parse_der(der);
  if (key && *key == signer.key) return {};
  return Error("the log entry is for another key");
}

struct LoggedSignature {
  std::string bytes;
  std::string verifier;
};

Result<> check_logged_signatures(std::span<const Value> items, const Signature& signature,
                                 LoggedSignature (*read)(const Value&)) {
  if (items.size() > kMaxLoggedSignatures) return Error("the log entry has too many signatures");
  for (const Value& item : items) {
    const LoggedSignature logged = read(item);
    if (logged.bytes == signature.bytes) {
      return check_logged_signer(logged.verifier, signature.signer);
    }
  }
  return Error("the log entry is for another signature");
}

LoggedSignature read_rekord_signature(const Value& item) {
  return {logged_bytes(item["content"]), v1_verifier(item["publicKey"]["content"])};
}

LoggedSignature read_v2_signature(const Value& item) {
  return {logged_bytes(item["content"]), v2_verifier(item["verifier"])};
}

LoggedSignature read_dsse_signature(const Value& item) {
  return {logged_bytes(item["signature"]), v1_verifier(item["verifier"])};
}

// This kind of entry encodes the signature twice.
LoggedSignature read_intoto_signature(const Value& item) {
  return {logged_bytes(logged_bytes(item["sig"])), v1_verifier(item["publicKey"])};
}

Value proposed_entry(std::string_view kind, Value spec) {
  return Value::map({{"apiVersion", "0.0.1"}, {"kind", kind}, {"spec", std::move(spec)}});
}

}  // namespace

Result<> check_log_body(const Value& body, const Signature& signature) {
  const std::string kind =
      fmt::format("{} {}", body["kind"].as_string(), body["apiVersion"].as_string());
  const Value& spec = body["spec"];
  if (kind == "hashedrekord 0.0.1" || kind == "rekord 0.0.1") {
    KEELSON_CHECK(check_logged_digest(v1_digest(spec["data"]["hash"]), signature.message));
    return check_logged_signatures({&spec["signature"], 1}, signature, read_rekord_signature);
  }
  if (kind == "hashedrekord 0.0.2") {
    const Value& record = spec["hashedRekordV002"];
    KEELSON_CHECK(check_logged_digest(proto_digest(record["data"]), signature.message));
    return check_logged_signatures({&record["signature"], 1}, signature, read_v2_signature);
  }
  // It names no signature, but its hash of the whole envelope covers them.
  if (kind == "intoto 0.0.1" && signature.envelope) {
    KEELSON_CHECK(
        check_logged_digest(v1_digest(spec["content"]["hash"]), Content(*signature.envelope)));
    return check_logged_signer(v1_verifier(spec["publicKey"]), signature.signer);
  }
  if (signature.payload) {
    const Content payload(*signature.payload);
    if (kind == "intoto 0.0.2") {
      const Value& content = spec["content"];
      KEELSON_CHECK(check_logged_digest(v1_digest(content["payloadHash"]), payload));
      return check_logged_signatures(content["envelope"]["signatures"].items(), signature,
                                     read_intoto_signature);
    }
    if (kind == "dsse 0.0.1") {
      KEELSON_CHECK(check_logged_digest(v1_digest(spec["payloadHash"]), payload));
      return check_logged_signatures(spec["signatures"].items(), signature, read_dsse_signature);
    }
    if (kind == "dsse 0.0.2") {
      const Value& record = spec["dsseV002"];
      KEELSON_CHECK(check_logged_digest(proto_digest(record["payloadHash"]), payload));
      return check_logged_signatures(record["signatures"].items(), signature, read_v2_signature);
    }
  }
  return fail("a log entry of the kind {} cannot stand for this signature", quote(kind));
}

Value log_search(const Signature& signature, Hash hash) {
  const Signer& signer = signature.signer;
  const Value verifier =
      encode_base64(signer.certificate ? encode_pem("CERTIFICATE", signer.certificate->der())
                                       : encode_pem("PUBLIC KEY", signer.key.der()));
  std::vector<Value> entries;
  if (signature.envelope) {
    const Value envelope = Value::map({{"envelope", *signature.envelope}});
    entries = {
        proposed_entry("intoto", Value::map({{"content", envelope}, {"publicKey", verifier}})),
        proposed_entry("dsse",
                       Value::map({{"proposedContent",
                                    envelope.with("verifiers", Value::array({verifier}))}}))};
  } else {
    const Digest digest = signature.message.digest(hash).value_or(Digest{});
    const Value spec = Value()
                           .with({"data", "hash", "algorithm"}, hash_name(hash))
                           .with({"data", "hash", "value"}, digest.hex())
                           .with({"signature", "content"}, encode_base64(signature.bytes))
                           .with({"signature", "publicKey", "content"}, verifier);
    entries = {proposed_entry("hashedrekord", spec)};
  }
  return Value::map({{"entries", Value::array(std::move(entries))}});
}

}  // namespace keelson::policy::sigstore
