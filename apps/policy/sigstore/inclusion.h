#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "apps/policy/sigstore/trust.h"

namespace keelson::policy::sigstore {

// Shows that an entry is in a log's Merkle tree (RFC 6962). Hashes are raw bytes.
struct InclusionProof {
  std::int64_t index = 0;
  std::int64_t tree_size = 0;
  std::string root_hash;
  std::vector<std::string> hashes;
  // The log's signed note of the tree's size and root hash.
  std::string checkpoint;

  // The checkpoint's first line, which names the log.
  std::string_view origin() const {
    return std::string_view(checkpoint).substr(0, checkpoint.find('\n'));
  }
};

// The hashes must lead from `body` to the root that the log signed. `named_by_address` is for
// Rekor v2, whose checkpoints' origin is the log's address.
Result<> check_inclusion(std::string_view body, const InclusionProof& proof, const TrustedLog& log,
                         bool named_by_address);

}  // namespace keelson::policy::sigstore
