#include "apps/policy/sigstore/notary.h"

#include <openssl/ec.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/notary_envelope.h"
#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/timestamp.h"
#include "apps/policy/sigstore/trust.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::string_view kSchemeHeader = "io.cncf.notary.signingScheme";
constexpr std::string_view kExpiryHeader = "io.cncf.notary.expiry";
constexpr std::string_view kSigningTimeHeader = "io.cncf.notary.signingTime";

Result<Timestamp> header_time(const Value& headers, std::string_view name) {
  const Value& time = headers[name];
  if (time.is_integer()) return from_unix_seconds(time.as_integer());
  const Result<Timestamp> parsed = parse_far_timestamp(time.as_string());
  return parsed ? parsed : fail("the header {} is missing or is not a time", name);
}

// Gives the signature's expiry.
Result<Timestamp> check_notary_headers(const Value& headers) {
  if (headers["cty"] != "application/vnd.cncf.notary.payload.v1+json") {
    return fail("the payload's type {} is not supported", quote(headers["cty"].as_string()));
  }
  if (headers[kSchemeHeader] != "notary.x509") {
    return fail("the signing scheme {} is not supported",
                quote(headers[kSchemeHeader].as_string()));
  }
  const std::span<const Value> critical = headers["crit"].items();
  for (const Value& name : critical) {
    if ((name != kSchemeHeader && name != kExpiryHeader) || !headers.contains(name.as_string())) {
      return fail("the critical header {} is missing or not supported", quote(name.as_string()));
    }
  }
  for (const std::string_view name : {kSchemeHeader, kExpiryHeader}) {
    if (headers.contains(name) && std::ranges::find(critical, Value(name)) == critical.end()) {
      return fail("the header {} is not marked as critical", name);
    }
  }
  KEELSON_CHECK(header_time(headers, kSigningTimeHeader));
  return headers.contains(kExpiryHeader) ? header_time(headers, kExpiryHeader) : Timestamp::max();
}

// JWS and COSE write ECDSA's two numbers side by side.
std::string ecdsa_to_der(std::string_view pair, int bits) {
  const int half = (bits + 7) / 8;
  if (std::ssize(pair) != 2L * half) return {};
  const Owned<ECDSA_SIG, ECDSA_SIG_free> signature(ECDSA_SIG_new());
  ECDSA_SIG_set0(signature.get(), BN_bin2bn(unsigned_data(pair), half, nullptr),
                 BN_bin2bn(unsigned_data(pair) + half, half, nullptr));
  return to_der(i2d_ECDSA_SIG, signature.get());
}

// The key decides the algorithm, and the header must only agree.
Result<> check_notary_signature(const NotaryEnvelope& envelope, const PublicKey& key) {
  const bool rsa = key.type() == PublicKey::Type::rsa;
  const int bits = key.bits();
  if (key.type() == PublicKey::Type::ed25519 ||
      (rsa && bits != 2048 && bits != 3072 && bits != 4096)) {
    return Error("Notary takes only ECDSA keys, and RSA keys of 2048, 3072 or 4096 bits");
  }
  const Hash hash = bits == 3072 ? Hash::sha384 : bits == 4096 ? Hash::sha512 : key.usual_hash();
  const std::string algorithm = fmt::format("{}{}", rsa ? "PS" : "ES", hash_name(hash).substr(3));
  if (envelope.headers["alg"] != algorithm) {
    return fail("the signature's algorithm is not {}, which its key calls for", algorithm);
  }
  const std::string signature = rsa ? envelope.signature : ecdsa_to_der(envelope.signature, bits);
  if (key.verifies(envelope.message, signature, hash, RsaPadding::pss)) return {};
  return Error("invalid signature: its certificate's key did not make it");
}

Result<> check_notary_leaf(const Certificate& leaf) {
  X509* x509 = leaf.openssl();
  const std::uint32_t flags = X509_get_extension_flags(x509);
  if ((flags & EXFLAG_CA) != 0) return fail("{} is an authority's", leaf.describe());
  if ((X509_get_key_usage(x509) & ~std::uint32_t{KU_NON_REPUDIATION}) != KU_DIGITAL_SIGNATURE) {
    return fail("{} is not for digital signatures alone", leaf.describe());
  }
  constexpr std::uint32_t kForbidden =
      XKU_SSL_SERVER | XKU_SSL_CLIENT | XKU_SMIME | XKU_TIMESTAMP | XKU_OCSP_SIGN;
  if ((flags & EXFLAG_XKUSAGE) != 0 && (X509_get_extended_key_usage(x509) & kForbidden) != 0) {
    return fail("{} is for another purpose than code signing", leaf.describe());
  }
  return {};
}

Result<> check_notary_chain(const CertificatePath& path) {
  const std::vector<Certificate>& chain = path.certificates;
  KEELSON_CHECK(check_notary_leaf(chain.front()));
  for (std::size_t i = 0; i < chain.size(); ++i) {
    if (!chain[i].has_critical(NID_key_usage)) {
      return fail("{} has no critical key usage", chain[i].describe());
    }
    // The last must name itself. Its own signature proves nothing, so it is not checked.
    const bool is_last = i + 1 == chain.size();
    const Certificate& issuer = chain[is_last ? i : i + 1];
    if (!chain[i].names_as_issuer(issuer) || (!is_last && !chain[i].is_signed_by(issuer))) {
      return fail("the issuer of {} does not follow it in the chain", chain[i].describe());
    }
  }
  return path.check_constraints(Usage::any);
}

// The level "strict" refuses a certificate whose revocation status cannot be learned.
Result<> check_not_revocable(const Certificate& certificate) {
  const Owned<STACK_OF(OPENSSL_STRING), X509_email_free> ocsp(
      X509_get1_ocsp(certificate.openssl()));
  if (!ocsp && X509_get_ext_by_NID(certificate.openssl(), NID_crl_distribution_points, -1) < 0) {
    return {};
  }
  return fail(
      "{} names an OCSP responder or a CRL, and checking revocation is not supported; to do "
      "without, trust this certificate itself",
      certificate.describe());
}

}  // namespace

struct NotaryVerifier::Stores {
  std::vector<Certificate> certificates;
  std::vector<Authority> timestamp_authorities;
};

Result<NotaryVerifier> NotaryVerifier::make(std::string_view certificates,
                                            std::string_view tsa_certificates) {
  const ClearsOpensslErrors clears;
  const auto trusted = Certificate::parse_pem(certificates, kMaxTrustedBlocks);
  if (!trusted) return trusted.error().within("failed to parse certificates");
  Stores stores{*trusted};
  if (!tsa_certificates.empty()) {
    const auto authorities = roots_from_pem(tsa_certificates);
    if (!authorities) return authorities.error().within("failed to parse TSA certificates");
    stores.timestamp_authorities = *authorities;
  }
  return NotaryVerifier(std::make_shared<Stores>(std::move(stores)));
}

Result<Verified> NotaryVerifier::verify(std::string_view media_type, std::string_view bytes,
                                        const Digest& target, Timestamp now) const {
  const ClearsOpensslErrors clears;
  KEELSON_TRY(const NotaryEnvelope envelope, NotaryEnvelope::parse(media_type, bytes));
  KEELSON_TRY(const Timestamp expiry, check_notary_headers(envelope.headers));
  if (envelope.certificates.empty() || envelope.certificates.size() > kMaxChainLength) {
    return fail("the signature must have 1 to {} certificates", kMaxChainLength);
  }
  CertificatePath path;
  KEELSON_TRY(path.certificates, Certificate::parse_all(envelope.certificates));
  const Certificate& leaf = path.certificates.front();
  KEELSON_CHECK(check_notary_signature(envelope, leaf.key()));

  const auto trusted = std::ranges::find_first_of(path.certificates, stores_->certificates);
  if (trusted == path.certificates.end()) {
    return Error("signature is not produced by a trusted signer");
  }
  KEELSON_CHECK(check_notary_chain(path));
  for (auto below = path.certificates.begin(); below != trusted; ++below) {
    KEELSON_CHECK(check_not_revocable(*below));
  }

  KEELSON_TRY(const Value payload, parse_object(envelope.payload, "the payload", kMaxSignedBytes));
  const Value& artifact = payload["targetArtifact"];
  if (artifact["digest"].as_string() != target.text()) {
    return fail("the signature is for another image, {}", quote(artifact["digest"].as_string()));
  }
  if (now >= expiry) return fail("the signature expired at {}", format_timestamp(expiry));

  Verified verified{.subjects = {leaf.subject()}, .issuer = leaf.issuer()};
  if (artifact["annotations"].is_map()) verified.annotations = artifact["annotations"];
  if (!stores_->timestamp_authorities.empty()) {
    if (envelope.timestamp.empty()) return Error("the signature has no RFC 3161 timestamp");
    KEELSON_TRY(verified.signed_at, verify_timestamp(envelope.timestamp, envelope.signature,
                                                     stores_->timestamp_authorities));
  }
  KEELSON_CHECK(path.check_time(verified.signed_at.value_or(now)));
  const Timestamp until = verified.signed_at ? expiry : std::min(expiry, path.end());
  if (until != Timestamp::max()) verified.valid_until = until;
  return verified;
}

}  // namespace keelson::policy::sigstore
