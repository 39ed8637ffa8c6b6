#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/server/certificates.h"

// What serving certificates need of OpenSSL. Text is PEM. Any thread.
namespace keelson::x509 {

// A certificate is valid from this long before it was made, for clocks that are behind.
inline constexpr Duration kBackdating = 1h;

struct CertificateInfo {
  std::string pem;
  Timestamp not_before;
  Timestamp not_after;
  std::vector<std::string> hosts;
};

// The details of each certificate in the text, up to the first that is malformed.
std::vector<CertificateInfo> inspect(std::string_view certificates);
// The details of the first certificate. It fails unless the key belongs to that certificate.
Result<CertificateInfo> inspect_pair(std::string_view certificate, std::string_view key);
// The host in the form that CertificateInfo::hosts uses.
std::string canonical_host(const std::string& host);

Result<ServingCertificate> issue(std::span<const std::string> hosts, Timestamp time,
                                 Duration lifetime);

}  // namespace keelson::x509
