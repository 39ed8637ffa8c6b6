#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apps/policy/sigstore/certificate.h"

// Paths from a certificate to a trusted one. X509_verify_cert() does not fit: it tries only one of
// several authorities with the same name, verifies trusted intermediates again each time, and
// judges at one time only.
namespace keelson::policy::sigstore {

// The most certificates that a signature may bring: its own, ten intermediates and a root.
inline constexpr std::size_t kMaxChainLength = 12;

// Certificates that are all trusted, each issued by the next, and the time for which they are.
struct Authority {
  std::vector<Certificate> chain;
  Validity validity;
};

enum class Usage : std::uint8_t { any, code_signing, timestamping };

struct CertificatePath {
  // From the leaf to the root.
  std::vector<Certificate> certificates;
  Validity trusted;

  // All but signatures and dates: who may issue, key usages, lengths and name constraints.
  Result<> check_constraints(Usage usage) const;
  // Every certificate must be valid at that time, and the authority trusted.
  Result<> check_time(Timestamp time) const;
  // The last time at which that holds.
  Timestamp end() const;
};

// A path that passes both checks. `untrusted` holds the DER of certificates that may be used in it.
// Without a time, no dates are checked.
Result<CertificatePath> find_path(const Certificate& leaf, std::span<const std::string> untrusted,
                                  std::span<const Authority> authorities, Usage usage,
                                  std::optional<Timestamp> time);

}  // namespace keelson::policy::sigstore
