#include "apps/policy/sigstore/trusted_root.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/trust.h"

namespace keelson::policy::sigstore {
namespace {

Result<Validity> read_validity(const Value& holder) {
  const Value& range = proto_field(holder, "validFor");
  if (range["start"].is_null()) return Error("validFor has no start");
  Validity validity;
  KEELSON_TRY(validity.start, parse_far_timestamp(range["start"].as_string()));
  if (!range["end"].is_null()) {
    KEELSON_TRY(validity.end, parse_far_timestamp(range["end"].as_string()));
  }
  return validity;
}

Result<TrustedLog> read_log(const Value& log) {
  const Value& public_key = proto_field(log, "publicKey");
  KEELSON_TRY(const std::string der, proto_bytes(public_key, "rawBytes"));
  KEELSON_TRY(PublicKey key, PublicKey::parse_der(der));
  KEELSON_TRY(std::string id, proto_bytes(proto_field(log, "logId"), "keyId"));
  if (id.size() < 4) return Error("it has no logId");
  KEELSON_TRY(const Validity validity, read_validity(public_key));
  std::string_view address = proto_field(log, "baseUrl").as_string();
  if (const std::size_t scheme = address.find("://"); scheme != std::string_view::npos) {
    address.remove_prefix(scheme + 3);
  }
  if (address.ends_with('/')) address.remove_suffix(1);
  const bool pss = proto_field(public_key, "keyDetails").as_string().contains("PSS");
  return TrustedLog{std::move(key), std::move(id), std::string(address), validity,
                    pss ? RsaPadding::pss : RsaPadding::pkcs1};
}

Result<Authority> read_authority(const Value& entry) {
  Authority authority;
  for (const Value& item : proto_field(entry, "certChain")["certificates"].items()) {
    KEELSON_TRY(const std::string der, proto_bytes(item, "rawBytes"));
    KEELSON_TRY(Certificate certificate, Certificate::parse(der));
    authority.chain.push_back(std::move(certificate));
  }
  if (authority.chain.empty()) return Error("it has no certificates");
  // Unlike a log's key, an authority has its certificates' dates to fall back on.
  if (!proto_field(entry, "validFor").is_null()) {
    KEELSON_TRY(authority.validity, read_validity(entry));
  }
  return authority;
}

Result<Authority> read_timestamp_authority(const Value& entry) {
  KEELSON_TRY(Authority authority, read_authority(entry));
  KEELSON_TRY(authority.chain.front(), authority.chain.front().with_openssl_key());
  return authority;
}

template <class T>
Result<std::vector<T>> read_each(const Value& root, std::string_view name,
                                 Result<T> (*read)(const Value&)) {
  std::vector<T> all;
  for (const Value& item : proto_field(root, name).items()) {
    Result<T> one = read(item);
    if (!one) return one.error().within(fmt::format("the trusted root's {}[{}]", name, all.size()));
    all.push_back(*std::move(one));
  }
  return all;
}

}  // namespace

TrustedRoot::TrustedRoot() : TrustedRoot(Contents{}) {}

TrustedRoot::TrustedRoot(Contents contents)
    : contents_(std::make_shared<Contents>(std::move(contents))) {}

Result<TrustedRoot> TrustedRoot::parse(std::string_view json) {
  const ClearsOpensslErrors clears;
  KEELSON_TRY(const Value root, parse_object(json, "the trusted root", kMaxTrustBytes));
  const std::string_view type = proto_field(root, "mediaType").as_string();
  if (type != "application/vnd.dev.sigstore.trustedroot+json;version=0.1" &&
      type != "application/vnd.dev.sigstore.trustedroot.v0.1+json" &&
      type != "application/vnd.dev.sigstore.trustedroot.v0.2+json") {
    return fail("the trusted root's media type {} is not supported", quote(type));
  }
  Contents contents;
  KEELSON_TRY(contents.certificate_authorities,
              read_each(root, "certificateAuthorities", read_authority));
  KEELSON_TRY(contents.timestamp_authorities,
              read_each(root, "timestampAuthorities", read_timestamp_authority));
  KEELSON_TRY(contents.rekor_logs, read_each(root, "tlogs", read_log));
  KEELSON_TRY(contents.ct_logs, read_each(root, "ctlogs", read_log));
  return TrustedRoot(std::move(contents));
}

Result<std::vector<Authority>> roots_from_pem(std::string_view pem) {
  KEELSON_TRY(const auto certificates, Certificate::parse_pem(pem, kMaxTrustedBlocks));
  std::vector<Authority> authorities;
  for (const Certificate& certificate : certificates) authorities.push_back({{certificate}});
  return authorities;
}

Result<std::vector<Authority>> timestamp_authorities_from_pem(std::string_view pem) {
  KEELSON_TRY(const auto certificates, Certificate::parse_pem(pem, kMaxChainLength));
  std::vector<Authority> authorities;
  for (const Certificate& certificate : certificates) {
    KEELSON_TRY(Certificate first, certificate.with_openssl_key());
    std::vector<Certificate> chain = {std::move(first)};
    while (!chain.back().names_as_issuer(chain.back()) && chain.size() < certificates.size()) {
      const auto issuer = std::ranges::find_if(certificates, [&](const Certificate& other) {
        return chain.back().names_as_issuer(other) && chain.back().is_signed_by(other);
      });
      if (issuer == certificates.end()) break;
      chain.push_back(*issuer);
    }
    authorities.push_back({std::move(chain)});
  }
  return authorities;
}

Result<std::vector<TrustedLog>> logs_from_pem(std::string_view pem) {
  KEELSON_TRY(const std::vector<PemBlock> blocks, decode_pem(pem, kMaxTrustedBlocks));
  std::vector<TrustedLog> logs;
  for (const PemBlock& block : blocks) {
    KEELSON_TRY(const PublicKey key, PublicKey::parse_der(block.der));
    logs.push_back({key, Digest::of(key.der()).bytes});
  }
  return logs;
}

}  // namespace keelson::policy::sigstore
