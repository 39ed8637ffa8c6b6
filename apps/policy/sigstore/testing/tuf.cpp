#include "keelson/expr/strings.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/public_key.h"
#include "apps/policy/sigstore/testing/parts.h"
#include "apps/policy/sigstore/tuf_metadata.h"

namespace keelson::policy::sigstore {

Value tuf_key(const TestKey& key) {
  const auto entry = [](std::string_view type, std::string_view scheme, const std::string& text) {
    return Value::map({{"keytype", type}, {"scheme", scheme}}).with({"keyval", "public"}, text);
  };
  const std::string der = key.public_der();
  switch (PublicKey::parse_der(der)->type()) {
    case PublicKey::Type::ed25519:
      return entry("ed25519", "ed25519", expr::encode_hex(der.substr(der.size() - 32)));
    case PublicKey::Type::rsa:
      return entry("rsa", "rsassa-pss-sha256", key.public_pem());
    default:
      return entry("ecdsa", "ecdsa-sha2-nistp256", key.public_pem());
  }
}

std::string tuf_key_id(const TestKey& key) {
  return Digest::of(*canonical_json(tuf_key(key))).hex();
}

std::string tuf_sign(const Value& body, std::span<const TestKey> keys) {
  std::vector<Value> signatures;
  for (const TestKey& key : keys) {
    const std::string bytes = key.sign(*canonical_json(body), Hash::sha256, true);
    signatures.push_back(
        Value::map({{"keyid", tuf_key_id(key)}, {"sig", expr::encode_hex(bytes)}}));
  }
  return to_json(Value::map({{"signed", body}, {"signatures", Value::array(signatures)}}));
}

Value tuf_body(std::string_view type, std::int64_t version, Timestamp expires) {
  return Value::map({{"_type", type},
                     {"spec_version", "1.0.31"},
                     {"version", version},
                     {"expires", format_timestamp(expires)}});
}

Value tuf_description(std::string_view file) {
  return Value::map({{"length", file.size()}})
      .with({"hashes", "sha256"}, Digest::of(file).hex())
      .with({"hashes", "sha512"}, Digest::of(file, Hash::sha512).hex());
}

TestTufRepository::TestTufRepository(std::string_view trusted_root_json, Timestamp now) {
  const TestKey key;
  const auto body = [&](std::string_view type) { return tuf_body(type, 1, now + 168h); };
  const auto sign = [&](const Value& part) { return tuf_sign(part, {&key, 1}); };
  Value first =
      body("root").with("consistent_snapshot", true).with({"keys", tuf_key_id(key)}, tuf_key(key));
  for (const std::string_view role : {"root", "timestamp", "snapshot", "targets"}) {
    first = first.with({"roles", role},
                       Value::map({{"keyids", Value::array({tuf_key_id(key)})}, {"threshold", 1}}));
  }
  root = files["1.root.json"] = sign(first);
  const Value target = tuf_description(trusted_root_json);
  for (const Member& hash : target["hashes"].members()) {
    files[fmt::format("targets/{}.trusted_root.json", hash.value.as_string())] = trusted_root_json;
  }
  std::string file = sign(body("targets").with({"targets", "trusted_root.json"}, target));
  files["1.targets.json"] = file;
  file = sign(
      body("snapshot").with({"meta", "targets.json"}, tuf_description(file).with("version", 1)));
  files["1.snapshot.json"] = file;
  files["timestamp.json"] = sign(
      body("timestamp").with({"meta", "snapshot.json"}, tuf_description(file).with("version", 1)));
}

}  // namespace keelson::policy::sigstore
