#include "apps/proxy/fleet/members/origin.h"

#include "keelson/base/base64url.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/fleet/members/options.h"

namespace keelson::proxy::fleet {
namespace {

Value decoded_json(std::string_view text) {
  return parse_json(decode_base64url(text).value_or("")).value_or(Value());
}

}  // namespace

Result<VersionVector> parse_vector(std::string_view text) {
  const Value entries = decoded_json(text);
  if (!entries.is_map()) {
    return fail("resourceVersion {} is not a version of the merged view", quote(text));
  }
  VersionVector versions;
  for (const Member& entry : entries.members()) {
    const std::optional<Version> version = parse_version(entry.value.as_string());
    if ((!is_member_name(entry.name()) && entry.name() != kListingMark) || !version) {
      return fail("resourceVersion has no valid version for the cluster {}", quote(entry.name()));
    }
    // Karmada writes "0" where it knows no version.
    if (*version > 0) versions.emplace(entry.name(), *version);
  }
  return versions;
}

std::string vector_text(const VersionVector& versions) {
  std::string json = "{";
  for (const auto& [name, version] : versions) {
    json.append(json.size() > 1 ? ",\"" : "\"").append(name).append("\":\"");
    json.append(std::to_string(version)).append("\"");
  }
  return encode_base64url(json + "}");
}

Result<PageToken> PageToken::parse(std::string_view text) {
  const Value token = decoded_json(text);
  const std::string cluster(token["cluster"].as_string());
  const Result<VersionVector> versions = parse_vector(token["rv"].as_string());
  if (!versions || !versions->contains(cluster)) {
    return fail("continue {} is not a token of the merged view", quote(text));
  }
  return PageToken{*versions, cluster, std::string(token["continue"].as_string())};
}

std::string PageToken::text() const {
  return encode_base64url(fmt::format(R"({{"rv":"{}","cluster":"{}","continue":{}}})",
                                      vector_text(versions), cluster, to_json(within)));
}

}  // namespace keelson::proxy::fleet
