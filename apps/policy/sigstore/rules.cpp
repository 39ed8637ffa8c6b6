#include "apps/policy/sigstore/rules.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/sct.h"
#include "apps/policy/sigstore/timestamp.h"

namespace keelson::policy::sigstore {
namespace {

// Replaces a part of the trust, if the attestor has a text for it.
template <class T>
Result<> replace_trust(std::vector<T>& part, std::string_view pem, std::string_view what,
                       Result<std::vector<T>> (*parse)(std::string_view)) {
  if (pem.empty()) return {};
  Result<std::vector<T>> parsed = parse(pem);
  if (!parsed) return parsed.error().within(fmt::format("failed to load {}", what));
  part = *std::move(parsed);
  return {};
}

Result<> load_signing_key(const Attestor& attestor, Verifier::Rules& rules) {
  if (!attestor.key.empty()) {
    const Result<PublicKey> key = PublicKey::parse_pem(attestor.key);
    if (!key) return key.error().within("failed to load public key from PEM");
    rules.key = *key;
  } else if (!attestor.certificate.empty()) {
    // Kyverno also takes the PEM in base64.
    const std::string pem = decode_base64(attestor.certificate).value_or(attestor.certificate);
    const auto certificates = Certificate::parse_pem(pem, kMaxChainLength);
    if (!certificates) return certificates.error().within("failed to load certificate");
    rules.key = certificates->front().key();
    if (!attestor.certificate_chain.empty()) rules.certificate = certificates->front();
  }
  if (!attestor.signature_algorithm.empty()) {
    const Result<Hash> hash = parse_hash(attestor.signature_algorithm);
    if (!hash) return hash.error().within("invalid signature algorithm provided");
    if (rules.key) rules.hash = *hash;
  }
  return {};
}

// Those that do not verify are skipped, unless none does and one is `needed`.
Result<std::vector<Timestamp>> stamped_times(const Evidence& evidence,
                                             std::span<const Authority> authorities, bool needed) {
  std::vector<Timestamp> times;
  Error fault("the signature has no RFC 3161 timestamp to say when it was made");
  for (const std::string& stamp : evidence.timestamps) {
    const Result<Timestamp> time = verify_timestamp(stamp, evidence.stamped, authorities);
    if (time) {
      times.push_back(*time);
    } else {
      fault = time.error();
    }
  }
  if (times.empty() && needed) return fault;
  return times;
}

// Once the log has given a time, a timestamp can change the verdict only by proving a time at which
// the path was not valid. Only those that claim one are verified, which saves the dearest step.
Result<> check_contrary_timestamps(const CertificatePath& path, const Evidence& evidence,
                                   std::span<const Authority> authorities) {
  for (const std::string& stamp : evidence.timestamps) {
    const Result<Timestamp> time = claimed_time(stamp);
    if (!time) continue;
    const Result<> valid = path.check_time(*time);
    if (!valid && verify_timestamp(stamp, evidence.stamped, authorities)) return valid.error();
  }
  return {};
}

Result<> check_identities(std::span<const IdentityMatcher> matchers, const Certificate& certificate,
                          Verified& verified) {
  const CertifiedIdentity identity(certificate);
  verified.subjects = identity.subjects;
  verified.issuer = identity.issuer();
  std::vector<std::string> mismatches;
  for (const IdentityMatcher& matcher : matchers) {
    const Result<> matched = matcher.check(identity);
    if (matched) return {};
    mismatches.push_back(matched.error().message());
  }
  if (mismatches.empty()) return {};
  return Error(join(mismatches, "; "), kIdentityMismatch);
}

}  // namespace

bool Attestor::needs_trusted_root() const {
  if (!ignore_tlog && rekor_keys.empty()) return true;
  if (!key.empty() || !certificate.empty()) return false;
  return (roots.empty() && certificate_chain.empty()) || (!ignore_sct && ct_log_keys.empty());
}

Result<Verifier> Verifier::make(const Attestor& attestor, const TrustedRoot& trust) {
  const ClearsOpensslErrors clears;
  Rules rules{.trust = trust.contents(),
              .has_tsa_chain = !attestor.tsa_chain.empty(),
              .ignore_tlog = attestor.ignore_tlog,
              .ignore_sct = attestor.ignore_sct};
  KEELSON_CHECK(load_signing_key(attestor, rules));
  if (rules.key && !attestor.identities.empty()) {
    return Error("static key and certificate identity are mutually exclusive");
  }
  for (const Identity& identity : attestor.identities) {
    KEELSON_TRY(rules.identities.emplace_back(), IdentityMatcher::compile(identity));
  }
  TrustedRoot::Contents& own = rules.trust;
  KEELSON_CHECK(replace_trust(own.certificate_authorities, attestor.roots, "Root certificates",
                              roots_from_pem));
  KEELSON_CHECK(replace_trust(own.certificate_authorities, attestor.certificate_chain,
                              "certificate chain", roots_from_pem));
  KEELSON_CHECK(replace_trust(own.timestamp_authorities, attestor.tsa_chain,
                              "TSA certificate chain", timestamp_authorities_from_pem));
  KEELSON_CHECK(
      replace_trust(own.rekor_logs, attestor.rekor_keys, "Rekor public keys", logs_from_pem));
  KEELSON_CHECK(
      replace_trust(own.ct_logs, attestor.ct_log_keys, "CTLogs public keys", logs_from_pem));
  return Verifier(std::make_shared<Rules>(std::move(rules)));
}

Result<Signer> Verifier::Rules::signer(std::string_view der) const {
  if (key) return Signer{*key};
  if (der.empty()) return Error("no certificate found on signature: it was made with a key");
  KEELSON_TRY(const Certificate own, Certificate::parse(der));
  return Signer{own.key(), own};
}

std::optional<Hash> Verifier::Rules::signed_with(const Signer& signer, const Content& message,
                                                 std::string_view signature) const {
  const auto holds = [&](Hash tried) {
    if (message.bytes()) return signer.key.verifies(*message.bytes(), signature, tried);
    const std::optional<Digest> digest = message.digest(tried);
    return digest && signer.key.verifies(*digest, signature);
  };
  const Hash usual = hash.value_or(signer.key.usual_hash());
  if (holds(usual)) return usual;
  // cosign long used SHA-256 with every curve.
  if (!hash && usual != Hash::sha256 && holds(Hash::sha256)) return Hash::sha256;
  return std::nullopt;
}

Result<> Verifier::Rules::check_signer(const Signer& signer, const Evidence& evidence) const {
  if (!signer.certificate) return {};
  KEELSON_CHECK(find_path(*signer.certificate, evidence.intermediates,
                          trust.certificate_authorities, Usage::code_signing, std::nullopt));
  Verified unused;
  return check_identities(identities, *signer.certificate, unused);
}

Result<Verified> Verifier::Rules::judge(const Signature& signature, const Evidence& evidence,
                                        Verified verified, Timestamp now) const {
  std::vector<VerifiedEntry> entries;
  if (!ignore_tlog) {
    KEELSON_TRY(entries, verify_log_entries(evidence.log_entries, signature, trust.rekor_logs));
  }
  std::vector<Timestamp> times;
  for (const VerifiedEntry& entry : entries) {
    if (entry.time) times.push_back(*entry.time);
    if (!verified.log_index) verified.log_index = entry.index;
  }
  const std::optional<Certificate>& leaf = key ? certificate : signature.signer.certificate;
  const bool needs_timestamp = evidence.needs_timestamp || (!entries.empty() && times.empty());
  const bool reads_timestamps = needs_timestamp || (leaf && times.empty());
  if (reads_timestamps) {
    KEELSON_TRY(const std::vector<Timestamp> stamped,
                stamped_times(evidence, trust.timestamp_authorities, needs_timestamp));
    times.insert(times.end(), stamped.begin(), stamped.end());
  }
  if (!times.empty()) verified.signed_at = std::ranges::min(times);
  for (const VerifiedEntry& entry : entries) {
    if (!entry.time) KEELSON_CHECK(entry.key_validity.check(*verified.signed_at, "the log's key"));
  }
  if (!leaf) return verified;

  KEELSON_TRY(const CertificatePath path,
              find_path(*leaf, evidence.intermediates, trust.certificate_authorities,
                        Usage::code_signing, verified.signed_at.value_or(now)));
  for (const Timestamp time : times) KEELSON_CHECK(path.check_time(time));
  if (times.empty()) verified.valid_until = path.end();
  if (!reads_timestamps) {
    KEELSON_CHECK(check_contrary_timestamps(path, evidence, trust.timestamp_authorities));
  }
  if (!key && !ignore_sct) KEELSON_CHECK(check_sct(path, trust.ct_logs));
  KEELSON_CHECK(check_identities(identities, *leaf, verified));
  return verified;
}

Error invalid_signature(const Signer& signer) {
  if (signer.certificate) return Error("invalid signature: its certificate's key did not make it");
  switch (signer.key.type()) {
    case PublicKey::Type::ecdsa:
      // These are cosign's words, which users search for.
      return Error("invalid signature when validating ASN.1 encoded signature");
    case PublicKey::Type::ed25519:
      return Error(
          "invalid signature: this key did not make it, or used the unsupported Ed25519ph");
    default:
      return Error("invalid signature: this key did not make it");
  }
}

}  // namespace keelson::policy::sigstore
