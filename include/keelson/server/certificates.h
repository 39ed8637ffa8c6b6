#pragma once

#include <string>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/base/time.h"
#include "keelson/client/client.h"

namespace keelson {

// A certificate with the key that is known to fit it. A plain value, in PEM.
struct ServingCertificate {
  std::string certificate;
  std::string key;
  // What callers must trust. Empty when a supplied certificate came with none.
  std::string authorities;
  Timestamp not_after;

  friend bool operator==(const ServingCertificate&, const ServingCertificate&) = default;
};

// For DNS names and IP addresses, from a new authority whose key is then forgotten. Any thread.
Result<ServingCertificate> make_certificate(const std::vector<std::string>& hosts,
                                            Duration lifetime);

// Paths of PEM files. A plain value.
struct CertificateFiles {
  std::string certificate;
  std::string key;
  // Optional.
  std::string authorities;
};

// It fails while only one file of a pair has been replaced: go on with the last one. Any thread.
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
