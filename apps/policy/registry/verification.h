#pragma once

#include <optional>

#include "apps/policy/engine/images/query.h"
#include "apps/policy/registry/client.h"
#include "apps/policy/registry/trust.h"

namespace keelson::policy::registry {

// The limits of one verification.
inline constexpr std::size_t kMaxSignatureLayers = 500;
inline constexpr std::size_t kMaxOpenedReferrers = 50;
inline constexpr std::size_t kMaxNotarySignatures = 10;
inline constexpr std::size_t kMaxLogLookups = 10;
inline constexpr std::size_t kMaxVerifiedBytes = 64U << 20U;

// All that one verification uses. The pointers must outlive it. One loop.
struct VerificationInput {
  RegistryClient* client = nullptr;
  Fetcher* fetcher = nullptr;
  const Pool* pool = nullptr;
  // For signatures, attestations or a blob.
  const ImageQuery* query = nullptr;
  AnyVerifier verifier;
  // Where the signatures are, and what they must be about. A blob has neither.
  std::optional<Repository> repository;
  sigstore::Digest digest;
  bool checks_every_signature = false;
};

struct Verdict {
  ImageAnswer answer;
  // Set when a certificate's expiry would change it.
  std::optional<Timestamp> valid_until;
};

// Finds what has been signed, and verifies it on the pool. One signature that counts is enough,
// whatever is wrong with the others. Attestations are given only if all could be read, since a
// policy's conditions must hold for each.
Task<Result<Verdict>> verify(VerificationInput input);

}  // namespace keelson::policy::registry
