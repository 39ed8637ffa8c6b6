#include "apps/policy/sigstore/tuf_metadata.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/public_key.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxTufSignatures = 128;

Result<> append_canonical(std::string& out, const Value& value) {
  if (value.is_real()) return Error("it holds a number that is not an integer");
  if (value.is_string()) {
    out += '"';
    for (const char letter : value.as_string()) {
      if (letter == '"' || letter == '\\') out += '\\';
      out += letter;
    }
    out += '"';
  } else if (value.is_array() || value.is_map()) {
    out += value.is_map() ? '{' : '[';
    for (std::size_t i = 0; i < value.size(); ++i) {
      if (i > 0) out += ',';
      if (value.is_map()) {
        KEELSON_CHECK(append_canonical(out, value.members()[i].key));
        out += ':';
      }
      KEELSON_CHECK(append_canonical(out, value.is_map() ? value.members()[i].value : value[i]));
    }
    out += value.is_map() ? '}' : ']';
  } else {
    append_json(out, value);
  }
  return {};
}

Result<PublicKey> read_tuf_key(const Value& key) {
  const std::string_view text = key["keyval"]["public"].as_string();
  if (text.contains("-----BEGIN")) return PublicKey::parse_pem(text);
  KEELSON_TRY(const std::string bytes, decode_hex(text));
  return PublicKey::parse_raw(
      key["keytype"] == "ed25519" ? PublicKey::Type::ed25519 : PublicKey::Type::ecdsa, bytes);
}

bool tuf_key_signed(const PublicKey& key, std::string_view scheme, std::string_view message,
                    std::string_view signature) {
  if (key.type() == PublicKey::Type::rsa) {
    const bool pss = scheme.starts_with("rsassa-pss-");
    const Result<Hash> hash = parse_hash(scheme.substr(scheme.rfind('-') + 1));
    return hash && (pss || scheme.starts_with("rsa-pkcs1v15-")) &&
           key.verifies(message, signature, *hash, pss ? RsaPadding::pss : RsaPadding::pkcs1);
  }
  return scheme.starts_with(key.type() == PublicKey::Type::ecdsa ? "ecdsa" : "ed25519") &&
         key.verifies(message, signature, key.usual_hash());
}

bool is_delegated(const Value& role, const std::string& target, std::string_view target_hash) {
  const auto matches_path = [&](const Value& pattern) {
    return fnmatch(std::string(pattern.as_string()).c_str(), target.c_str(), FNM_PATHNAME) == 0;
  };
  const auto matches_hash = [&](const Value& prefix) {
    return prefix.is_string() && target_hash.starts_with(prefix.as_string());
  };
  return std::ranges::any_of(role["paths"].items(), matches_path) ||
         std::ranges::any_of(role["path_hash_prefixes"].items(), matches_hash);
}

}  // namespace

bool TufRole::has_keys_of(const TufRole& other) const {
  return entry["keyids"] == other.entry["keyids"] &&
         std::ranges::all_of(entry["keyids"].items(), [&](const Value& id) {
           return keys[id.as_string()]["keyval"] == other.keys[id.as_string()]["keyval"];
         });
}

Result<TufMetadata> TufMetadata::parse(std::string_view json, std::string_view type) {
  KEELSON_TRY(const Value file, parse_object(json, "it", kMaxTufBytes));
  TufMetadata metadata{file["signed"], file["signatures"], file["signed"]["version"].as_integer()};
  const Value& body = metadata.body;
  if (body["_type"] != type) return fail("it is not {} metadata", type);
  const std::string_view specification = body["spec_version"].as_string();
  if (split(specification, '.')[0] != "1") {
    return fail("its spec_version {} is not supported", quote(specification));
  }
  if (metadata.version < 1 || metadata.version == INT64_MAX)
    return Error("it has no valid version");
  if (metadata.signatures.size() > kMaxTufSignatures) return Error("it has too many signatures");
  const Result<Timestamp> expires = parse_far_timestamp(body["expires"].as_string());
  if (!expires) return expires.error().within("expires");
  metadata.expires = *expires;
  return metadata;
}

Result<> TufMetadata::check_signatures(const TufRole& role) const {
  const std::int64_t threshold = role.entry["threshold"].as_integer();
  if (threshold < 1) return fail("the role {} has no threshold of 1 or more", quote(role.name));
  KEELSON_TRY(const std::string message, canonical_json(body));
  const std::span<const Value> ids = role.entry["keyids"].items();
  std::set<std::string_view> tried;
  // Keys are counted, and not IDs, since one key can be listed under several.
  std::vector<PublicKey> signers;
  for (const Value& signature : signatures.items()) {
    const Value& id = signature["keyid"];
    if (std::ranges::find(ids, id) == ids.end() || !tried.insert(id.as_string()).second) continue;
    const Value& entry = role.keys[id.as_string()];
    const Result<PublicKey> key = read_tuf_key(entry);
    const Result<std::string> bytes = decode_hex(signature["sig"].as_string());
    if (!key || !bytes || std::ranges::find(signers, *key) != signers.end()) continue;
    if (tuf_key_signed(*key, entry["scheme"].as_string(), message, *bytes)) signers.push_back(*key);
    if (std::ssize(signers) == threshold) return {};
  }
  return fail("{} of the keys of the role {} signed it, and {} must", signers.size(),
              quote(role.name), threshold);
}

Result<> TufMetadata::check_fresh(Timestamp now) const {
  if (now < expires) return {};
  return fail("version {} of the {} metadata expired at {}", version, body["_type"].as_string(),
              format_timestamp(expires));
}

TufRole TufMetadata::role(std::string_view name) const {
  return {std::string(name), body["keys"], body["roles"][name]};
}

std::vector<TufMetadata::Delegation> TufMetadata::delegations_for(const std::string& target) const {
  const Value& delegations = body["delegations"];
  const Digest digest = Digest::of(target);
  // TAP 15 numbers the roles, and the first bits of the name's hash choose one.
  const Value& bins = delegations["succinct_roles"];
  if (const std::int64_t bits = bins["bit_length"].as_integer(); bits >= 1 && bits <= 32) {
    const std::uint64_t bin = std::stoull(digest.hex().substr(0, 8), nullptr, 16) >> (32 - bits);
    const std::string name =
        fmt::format("{}-{:0{}x}", bins["name_prefix"].as_string(), bin, (bits + 3) / 4);
    return {{{name, delegations["keys"], bins}, true}};
  }
  const std::string hex = digest.hex();
  std::vector<Delegation> found;
  for (const Value& entry : delegations["roles"].items()) {
    if (!is_delegated(entry, target, hex)) continue;
    found.push_back({{std::string(entry["name"].as_string()), delegations["keys"], entry},
                     entry["terminating"].as_bool()});
    if (found.back().terminating) break;
  }
  return found;
}

Result<> check_tuf_file(std::string_view file, const Value& expected) {
  const Value& length = expected["length"];
  if (!length.is_null() && length != file.size()) {
    return fail("it has {} bytes, and not {}", file.size(), length.as_integer());
  }
  bool checked = expected["hashes"].size() == 0;
  for (const Member& hashed : expected["hashes"].members()) {
    const Result<Hash> hash = parse_hash(hashed.name());
    if (!hash) continue;
    if (Digest::of(file, *hash).hex() != hashed.value.as_string()) {
      return fail("its {} is not the one that was signed", hashed.name());
    }
    checked = true;
  }
  if (!checked) return Error("none of its hashes is SHA-2");
  return {};
}

Result<std::string> canonical_json(const Value& value) {
  std::string out;
  KEELSON_CHECK(append_canonical(out, value));
  return out;
}

}  // namespace keelson::policy::sigstore
