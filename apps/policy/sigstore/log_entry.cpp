#include "apps/policy/sigstore/log_entry.h"

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/attestor.h"
#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/log_body.h"

namespace keelson::policy::sigstore {
namespace {

// A tree has at most 2^63 entries.
constexpr std::size_t kMaxProofHashes = 63;

using HashDecoder = Result<std::string> (*)(std::string_view);

Result<InclusionProof> read_proof(const Value& value, const Value& checkpoint, HashDecoder decode) {
  InclusionProof proof{.checkpoint = std::string(checkpoint.as_string())};
  KEELSON_TRY(proof.index, proto_count(value, "logIndex"));
  KEELSON_TRY(proof.tree_size, proto_count(value, "treeSize"));
  KEELSON_TRY(proof.root_hash, decode(proto_field(value, "rootHash").as_string()));
  if (value["hashes"].size() > kMaxProofHashes) return Error("its proof has too many hashes");
  for (const Value& hash : value["hashes"].items()) {
    KEELSON_TRY(proof.hashes.emplace_back(), decode(hash.as_string()));
  }
  return proof;
}

Result<LogEntry> read_entry_fields(const Value& value, std::string_view body_field) {
  LogEntry entry;
  KEELSON_TRY(entry.body, proto_bytes(value, body_field));
  KEELSON_TRY(entry.record, parse_object(entry.body, "its body", kMaxSignedBytes));
  KEELSON_TRY(entry.index, proto_count(value, "logIndex"));
  KEELSON_TRY(entry.integrated_time, proto_count(value, "integratedTime"));
  return entry;
}

Result<LogEntry> read_bundle_entry(const Value& value) {
  KEELSON_TRY(LogEntry entry, read_entry_fields(value, "canonicalizedBody"));
  KEELSON_TRY(entry.log_id, proto_bytes(proto_field(value, "logId"), "keyId"));
  const Value& kind = proto_field(value, "kindVersion");
  if (kind["kind"] != entry.record["kind"] || kind["version"] != entry.record["apiVersion"]) {
    return Error("its kindVersion is not that of its body");
  }
  KEELSON_TRY(entry.promise,
              proto_bytes(proto_field(value, "inclusionPromise"), "signedEntryTimestamp"));
  if (const Value& proof = proto_field(value, "inclusionProof"); !proof.is_null()) {
    KEELSON_TRY(entry.proof, read_proof(proof, proof["checkpoint"]["envelope"], decode_any_base64));
  }
  return entry;
}

// As Rekor v1's API writes an entry, and cosign's annotation after it.
Result<LogEntry> read_api_entry(const Value& value, const Value& promise) {
  KEELSON_TRY(LogEntry entry, read_entry_fields(value, "body"));
  KEELSON_TRY(entry.log_id, decode_hex(value["logID"].as_string()));
  KEELSON_TRY(entry.promise, decode_base64(promise.as_string()));
  if (const Value& proof = value["verification"]["inclusionProof"]; !proof.is_null()) {
    KEELSON_TRY(entry.proof, read_proof(proof, proof["checkpoint"], decode_hex));
  }
  return entry;
}

Result<LogEntry> or_malformed(Result<LogEntry> entry) {
  if (!entry) return entry.error().within("the log entry is malformed");
  return entry;
}

// Rekor v2 derives the ID of an Ed25519 key from the log's name too, which PEM does not give.
bool is_log_of(const TrustedLog& log, const LogEntry& entry) {
  if (log.id == entry.log_id) return true;
  if (!log.address.empty() || log.key.type() != PublicKey::Type::ed25519 || !entry.proof) {
    return false;
  }
  const std::string_view der = log.key.der();
  return Digest::of(fmt::format("{}\n\1{}", entry.proof->origin(), der.substr(der.size() - 32)))
             .bytes == entry.log_id;
}

Result<VerifiedEntry> verify_log_entry(const LogEntry& entry, const Signature& signature,
                                       TrustedLog log) {
  log.id = entry.log_id;
  KEELSON_CHECK(check_log_body(entry.record, signature));
  const bool is_v2 = entry.record["apiVersion"] == "0.0.2" && entry.record["kind"] != "intoto";
  if (!entry.proof && (is_v2 || entry.promise.empty())) {
    return Error("the log entry has no inclusion proof");
  }
  VerifiedEntry verified{.key_validity = log.validity};
  if (!entry.promise.empty()) {
    const std::string promised = fmt::format(
        R"({{"body":"{}","integratedTime":{},"logID":"{}","logIndex":{}}})",
        encode_base64(entry.body), entry.integrated_time, expr::encode_hex(log.id), entry.index);
    if (!log.signed_this(promised, entry.promise)) {
      return Error("the log's signed entry timestamp is invalid");
    }
    verified.time = from_unix_seconds(entry.integrated_time);
    verified.index = entry.index;
    KEELSON_CHECK(log.validity.check(*verified.time, "the log's key"));
  }
  if (entry.proof) KEELSON_CHECK(check_inclusion(entry.body, *entry.proof, log, is_v2));
  // Rekor v1 counts entries across its shards, so there the two indexes differ.
  if (is_v2) {
    if (entry.index != entry.proof->index) return Error("the inclusion proof is for another index");
    verified.index = entry.index;
  }
  return verified;
}

}  // namespace

Result<LogEntry> LogEntry::from_bundle(const Value& entry) {
  return or_malformed(read_bundle_entry(entry));
}

Result<LogEntry> LogEntry::from_annotation(std::string_view json) {
  KEELSON_TRY(const Value value, parse_object(json, "the log entry", kMaxSignedBytes));
  return or_malformed(read_api_entry(value["Payload"], value["SignedEntryTimestamp"]));
}

Result<std::vector<LogEntry>> LogEntry::from_reply(std::string_view json) {
  if (json.size() > kMaxSignedBytes) return Error("Rekor's reply is larger than 16 MiB");
  const Result<Value> reply = parse_json(json);
  if (!reply || !reply->is_array()) return Error("Rekor's reply is not a JSON array");
  std::vector<LogEntry> entries;
  for (const Value& item : reply->items()) {
    for (const auto& [uuid, value] : item.members()) {
      if (entries.size() == kMaxLogEntries) return Error("Rekor's reply has too many entries");
      KEELSON_TRY(
          entries.emplace_back(),
          or_malformed(read_api_entry(value, value["verification"]["signedEntryTimestamp"])));
    }
  }
  return entries;
}

Result<std::vector<VerifiedEntry>> verify_log_entries(std::span<const LogEntry> entries,
                                                      const Signature& signature,
                                                      std::span<const TrustedLog> logs) {
  if (entries.empty()) return Error("signature not found in transparency log");
  std::vector<VerifiedEntry> verified;
  for (const LogEntry& entry : entries) {
    // A trusted root may list one key twice, for two spans of time.
    std::optional<Result<VerifiedEntry>> outcome;
    for (const TrustedLog& log : logs) {
      if (outcome && outcome->has_value()) break;
      if (is_log_of(log, entry)) outcome = verify_log_entry(entry, signature, log);
    }
    if (!outcome) continue;
    KEELSON_TRY(verified.emplace_back(), *outcome);
  }
  if (verified.empty()) {
    return fail("the log entry is from an unknown log, {}",
                quote(expr::encode_hex(entries.front().log_id)));
  }
  return verified;
}

}  // namespace keelson::policy::sigstore
