#pragma once

#include <string>

#include "keelson/server/certificates.h"

namespace keelson {

// What a certificate's Secret holds, in PEM. It is one Secret, so that every step is one write.
struct StoredCertificates {
  struct Pair {
    std::string certificate;
    std::string key;

    friend bool operator==(const Pair&, const Pair&) = default;
  };

  Pair serving;
  // The next certificate, which is not served until callers have had time to learn of its
  // authority.
  Pair next;
  std::string authorities;

  friend bool operator==(const StoredCertificates&, const StoredCertificates&) = default;
};

// What the Secret should hold at `time`, which is usually what it holds already.
Result<StoredCertificates> renew_certificates(StoredCertificates stored,
                                              const CertificateSecret& wanted, Timestamp time);

}  // namespace keelson
