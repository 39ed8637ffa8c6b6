#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/policy/sigstore/chain.h"
#include "apps/policy/sigstore/trusted_root.h"

namespace keelson::policy::sigstore {

// The most keys or certificates in one PEM text of trusted ones.
inline constexpr std::size_t kMaxTrustedBlocks = 256;

// A Rekor log, or a certificate transparency log.
struct TrustedLog {
  PublicKey key;
  // Raw bytes.
  std::string id;
  // The log's URL without its scheme. Empty for a key that was given in PEM.
  std::string address;
  Validity validity;
  RsaPadding padding = RsaPadding::pkcs1;

  bool signed_this(std::string_view message, std::string_view signature) const {
    return key.verifies(message, signature, key.usual_hash(), padding) ||
           (key.usual_hash() != Hash::sha256 && key.verifies(message, signature, Hash::sha256));
  }
};

struct TrustedRoot::Contents {
  std::vector<Authority> certificate_authorities;
  std::vector<Authority> timestamp_authorities;
  std::vector<TrustedLog> rekor_logs;
  std::vector<TrustedLog> ct_logs;
};

// Each certificate is trusted by itself.
Result<std::vector<Authority>> roots_from_pem(std::string_view pem);
// Each certificate is trusted together with its issuers, which may come in any order.
Result<std::vector<Authority>> timestamp_authorities_from_pem(std::string_view pem);
Result<std::vector<TrustedLog>> logs_from_pem(std::string_view pem);

}  // namespace keelson::policy::sigstore
