#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/server/certificates.h"

// All that this module asks of OpenSSL. Text is PEM. Any thread.
namespace keelson::x509 {

// A certificate is valid from this long before it was made, for clocks that are behind.
inline constexpr Duration kBackdating = 1h;

struct CertificateInfo {
  std::string pem;
  Timestamp not_before;
  Timestamp not_after;
  std::vector<std::string> hosts;
};

// Of each certificate in the text, up to the first that is broken.
std::vector<CertificateInfo> inspect(std::string_view certificates);
// Of the first certificate, when the key is its own.
Result<CertificateInfo> inspect_pair(std::string_view certificate, std::string_view key);
// As CertificateInfo spells it.
std::string canonical_host(const std::string& host);

Result<ServingCertificate> issue(std::span<const std::string> hosts, Timestamp time,
                                 Duration lifetime);

}  // namespace keelson::x509
