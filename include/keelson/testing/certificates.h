#pragma once

#include <string>
#include <vector>

#include "keelson/base/time.h"

namespace keelson::testing {

// Both in PEM. The key is ECDSA P-256.
struct KeyPair {
  std::string certificate;
  std::string key;
};

struct CertificateOptions {
  // The common name: a client's user.
  std::string name = "localhost";
  // The organisations: a client's groups.
  std::vector<std::string> groups;
  // DNS names and IP addresses.
  std::vector<std::string> hosts = {"127.0.0.1", "localhost"};
  // Counted from now. A negative lifetime gives a certificate that has already expired.
  Duration lifetime = 24h;
};

// A new self-signed authority. Immutable: any thread.
class Authority {
 public:
  Authority() : Authority("keelson test authority") {}
  explicit Authority(const std::string& name);

  const std::string& certificate() const { return own_.certificate; }
  const std::string& key() const { return own_.key; }

  // Good for both ends of a connection: issue() for a loopback server, and
  // issue({.name = "user", .groups = {"team"}}) for a client.
  KeyPair issue(const CertificateOptions& options = {}) const;

 private:
  KeyPair own_;
};

}  // namespace keelson::testing
