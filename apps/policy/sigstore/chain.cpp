#include "apps/policy/sigstore/chain.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <optional>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

// Certificates that all issue each other would otherwise make the search exponential.
constexpr int kMaxPathSteps = 32;

// As in Go, a certificate with no extended key usage allows all, and an authority's limits those
// below it.
Result<> check_usage(const Certificate& certificate, Usage usage) {
  const std::uint32_t allowed = X509_get_extended_key_usage(certificate.openssl());
  if (usage == Usage::any || (allowed & XKU_ANYEKU) != 0) return {};
  const bool code = usage == Usage::code_signing;
  if ((allowed & (code ? XKU_CODE_SIGN : XKU_TIMESTAMP)) != 0) return {};
  return fail("{} is not for {}", certificate.describe(), code ? "code signing" : "timestamping");
}

Result<> check_issuer(const Certificate& issuer, std::span<const Certificate> below, bool is_root) {
  const int authority = X509_check_ca(issuer.openssl());
  const bool old_root = is_root && X509_get_version(issuer.openssl()) == X509_VERSION_1;
  if (authority != 1 && !old_root) return fail("{} may not issue certificates", issuer.describe());
  const long allowed = X509_get_pathlen(issuer.openssl());
  if (allowed >= 0 && std::ssize(below) - 1 > allowed) {
    return fail("{} allows only {} authorities below it", issuer.describe(), allowed);
  }
  const Owned<NAME_CONSTRAINTS, NAME_CONSTRAINTS_free> names(static_cast<NAME_CONSTRAINTS*>(
      X509_get_ext_d2i(issuer.openssl(), NID_name_constraints, nullptr, nullptr)));
  for (const Certificate& issued : below) {
    // OpenSSL finds a URI's host by a rule that a crafted URI can slip past.
    if (names && X509_get_ext_by_NID(issued.openssl(), NID_subject_alt_name, -1) >= 0) {
      return fail("{} has name constraints, which are not supported over alternative names",
                  issuer.describe());
    }
    if (names && NAME_CONSTRAINTS_check(issued.openssl(), names.get()) != X509_V_OK) {
      return fail("{} has a name that {} may not issue", issued.describe(), issuer.describe());
    }
  }
  int strength = 0;
  X509_get_signature_info(below.back().openssl(), nullptr, nullptr, &strength, nullptr);
  if (strength < 112) return fail("{} is signed with a weak hash", below.back().describe());
  return {};
}

class PathSearch {
 public:
  PathSearch(std::span<const Authority> authorities, Usage usage, std::optional<Timestamp> time)
      : authorities_(authorities), usage_(usage), time_(time) {}

  // Ends the path with a trusted chain.
  std::optional<CertificatePath> finish(const std::vector<Certificate>& path) {
    for (const Authority& authority : authorities_) {
      for (auto at = authority.chain.begin(); at != authority.chain.end(); ++at) {
        const bool is_trusted = path.back() == *at;
        if (!is_trusted && !issued(*at, path.back())) continue;
        CertificatePath whole{path, authority.validity};
        whole.certificates.insert(whole.certificates.end(), is_trusted ? at + 1 : at,
                                  authority.chain.end());
        Result<> checked = whole.check_constraints(usage_);
        if (checked && time_) checked = whole.check_time(*time_);
        if (checked) return whole;
        if (!fault_) fault_ = checked.error();
      }
    }
    return std::nullopt;
  }

  // Goes on through at least one of the untrusted certificates.
  std::optional<CertificatePath> extend(const std::vector<Certificate>& path,
                                        std::span<const Certificate> untrusted) {
    for (const Certificate& next : untrusted) {
      if (std::ranges::find(path, next) != path.end() || !issued(next, path.back())) continue;
      std::vector<Certificate> longer = path;
      longer.push_back(next);
      if (auto found = finish(longer)) return found;
      if (auto found = extend(longer, untrusted)) return found;
    }
    return std::nullopt;
  }

  // What was wrong with the first path that reached a trusted certificate.
  const std::optional<Error>& fault() const { return fault_; }

 private:
  bool issued(const Certificate& issuer, const Certificate& certificate) {
    return certificate.names_as_issuer(issuer) && ++steps_ <= kMaxPathSteps &&
           certificate.is_signed_by(issuer);
  }

  std::span<const Authority> authorities_;
  Usage usage_;
  std::optional<Timestamp> time_;
  int steps_ = 0;
  std::optional<Error> fault_;
};

}  // namespace

Result<> CertificatePath::check_constraints(Usage usage) const {
  const Certificate& leaf = certificates.front();
  if ((X509_get_key_usage(leaf.openssl()) & (KU_DIGITAL_SIGNATURE | KU_NON_REPUDIATION)) == 0) {
    return fail("{} is not for digital signatures", leaf.describe());
  }
  for (std::size_t i = 0; i < certificates.size(); ++i) {
    const Certificate& certificate = certificates[i];
    if ((X509_get_extension_flags(certificate.openssl()) & EXFLAG_CRITICAL) != 0) {
      return fail("{} has an unknown critical extension", certificate.describe());
    }
    KEELSON_CHECK(check_usage(certificate, usage));
    if (i == 0) continue;
    KEELSON_CHECK(
        check_issuer(certificate, std::span(certificates).first(i), i + 1 == certificates.size()));
  }
  return {};
}

Result<> CertificatePath::check_time(Timestamp time) const {
  for (const Certificate& certificate : certificates) {
    const Validity& validity = certificate.validity();
    // Describing a certificate is too slow to do for each one.
    if (time < validity.start || time > validity.end) {
      return validity.check(time, certificate.describe());
    }
  }
  return trusted.check(time, "the trusted root's entry for the authority");
}

Timestamp CertificatePath::end() const {
  Timestamp last = trusted.end;
  for (const Certificate& each : certificates) last = std::min(last, each.validity().end);
  return last;
}

Result<CertificatePath> find_path(const Certificate& leaf, std::span<const std::string> untrusted,
                                  std::span<const Authority> authorities, Usage usage,
                                  std::optional<Timestamp> time) {
  if (untrusted.size() > kMaxChainLength) {
    return fail("the chain has more than {} certificates", kMaxChainLength);
  }
  PathSearch search(authorities, usage, time);
  if (auto found = search.finish({leaf})) return *std::move(found);
  KEELSON_TRY(const std::vector<Certificate> others, Certificate::parse_all(untrusted));
  if (auto found = search.extend({leaf}, others)) return *std::move(found);
  if (search.fault()) return *search.fault();
  return fail("{} is signed by an unknown authority, {}", leaf.describe(), quote(leaf.issuer()));
}

}  // namespace keelson::policy::sigstore
