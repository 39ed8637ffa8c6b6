#pragma once

#include <string>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/base/time.h"
#include "keelson/client/client.h"

namespace keelson {

// A certificate and its private key, which have been checked to match. A plain value, in PEM.
struct ServingCertificate {
  std::string certificate;
  std::string key;
  // What callers must trust. Empty when a supplied certificate came with none.
  std::string authorities;
  Timestamp not_after;

  friend bool operator==(const ServingCertificate&, const ServingCertificate&) = default;
};

// Makes a certificate for DNS names and IP addresses. It is signed by a new certificate authority,
// whose key is then discarded. Any thread.
Result<ServingCertificate> make_certificate(const std::vector<std::string>& hosts,
                                            Duration lifetime);

// Paths of PEM files. A plain value.
struct CertificateFiles {
  std::string certificate;
  std::string key;
  // Optional.
  std::string authorities;
};

// Fails when the certificate and the key do not match, as happens while only one of the files has
// been replaced. Keep serving the last good pair then. Any thread.
Result<ServingCertificate> read_certificate(const CertificateFiles& files);

// A plain value.
struct CertificateSecret {
  Key key;
  std::vector<std::string> hosts;
  Duration lifetime = 24h * 365;
};

// The certificate to serve now, from a Secret that this creates and renews as needed. Call it at
// least every hundredth of the lifetime; any number of replicas may. It needs `get`, `create` and
// `update` on the Secret.
//
// After two thirds of the lifetime, a new authority joins `authorities`. Its certificate is served
// a twelfth of the lifetime later, and the old authority stays until it expires.
//
// A Secret that someone else filled, such as cert-manager, is only read.
Task<Result<ServingCertificate>> keep_certificate(Client client, CertificateSecret secret);

}  // namespace keelson
