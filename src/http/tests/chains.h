#pragma once

#include <map>
#include <string>
#include <vector>

#include "src/http/certificate_rules.h"
#include "src/http/openssl_pointer.h"

// Certificates of any shape, and a handshake in memory that shows them to keelson.
namespace keelson::http::chains {

struct Draft {
  std::string subject;
  // Drafts that name the same key share it. The name's start chooses the type, such as "rsa2048",
  // "ed25519" or "secp256k1"; any other is P-256.
  std::string key;
  std::string issuer;
  std::string issuer_key;
  // In the syntax of OpenSSL's configuration, as "name=value".
  std::vector<std::string> extensions;
  std::string digest = "SHA256";
  int first_day = -2;
  int last_day = 2;
  int version = 3;
  int serial = 1;

  friend auto operator<=>(const Draft&, const Draft&) = default;

  // Replaces the extension of the same name. One without a value is only removed.
  Draft with(const std::string& extension) const;
  template <class T, class U>
  Draft with(T Draft::* field, U value) const {
    Draft changed = *this;
    changed.*field = value;
    return changed;
  }
};

// An authority that signs itself, one that another signs, and a certificate for "api.example.com"
// and 127.0.0.1. None has key identifiers.
Draft root(const std::string& subject, const std::string& key);
Draft intermediate(const std::string& subject, const std::string& key, const Draft& issuer);
Draft leaf(const Draft& issuer);

struct Chain {
  // The peer's own certificate comes first.
  std::vector<Draft> presented;
  std::vector<Draft> trusted;
  std::string host = "api.example.com";
};

// Equal drafts give the same certificate. One owner.
class Issuer {
 public:
  std::string pem(const std::vector<Draft>& drafts);
  // Whether keelson trusts a peer that shows this chain.
  bool is_accepted(const Chain& chain, PeerRole role);

 private:
  EVP_PKEY* key(const std::string& name);
  X509* certificate(const Draft& draft);

  std::map<std::string, OpensslPointer<EVP_PKEY, EVP_PKEY_free>> keys_;
  std::map<Draft, OpensslPointer<X509, X509_free>> certificates_;
};

}  // namespace keelson::http::chains
