#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keelson/async/single_flight.h"
#include "keelson/async/threads.h"

#include "apps/policy/engine/images/query.h"
#include "apps/policy/registry/expiring_cache.h"
#include "apps/policy/registry/fetcher.h"
#include "apps/policy/registry/options.h"
#include "apps/policy/sigstore/notary.h"
#include "apps/policy/sigstore/tuf.h"
#include "apps/policy/sigstore/verifier.h"

namespace keelson::policy::registry {

// The reason of an error in the attestor itself, such as a key that cannot be read.
inline constexpr std::string_view kBadAttestor = "BadAttestor";

// One of the two is set. Immutable: any thread.
struct AnyVerifier {
  std::optional<sigstore::Verifier> cosign;
  std::optional<sigstore::NotaryVerifier> notary;
};

// Makes the verifiers for attestors, and keeps them. It loads a trusted root when the first
// attestor needs it, and not before. One loop.
class Trust {
 public:
  using OneLoop = void;

  static constexpr Duration kRefreshAfter = 1h;
  // How long a verifier, and so the trusted root that it was made with, stays in use.
  static constexpr Duration kVerifierLife = 5min;

  // All three must outlive it.
  Trust(const Options* options, Fetcher* fetcher, const Pool* pool)
      : options_(options), fetcher_(fetcher), pool_(pool) {}

  Task<Result<AnyVerifier>> verifier_for(Attestor attestor);

 private:
  // One TUF repository.
  struct Mirror {
    std::string url;
    // Only the flags may name a folder, since a policy must not read the server's files.
    bool is_from_flags = false;
    std::string first_root;
    // Kept from one update to the next, so that it can refuse a rollback.
    std::optional<sigstore::TufClient> client;
    std::optional<sigstore::TrustedRoot> root;
    Timestamp expires;
    Instant next_refresh;
  };

  Task<Result<AnyVerifier>> make_verifier(std::string key, Attestor attestor);
  Task<Result<sigstore::TrustedRoot>> root_for(const Attestor* attestor);
  Task<Result<sigstore::TrustedRoot>> root_from_tuf(std::string key,
                                                    std::shared_ptr<Mirror> mirror);
  Task<Result<>> update_once(std::string key, std::shared_ptr<Mirror> mirror);
  Task<> refresh(std::string key, std::shared_ptr<Mirror> mirror);
  Task<Result<>> update(std::shared_ptr<Mirror> mirror);
  Task<Result<std::string>> root_from_flags();
  Task<Result<std::optional<std::string>>> read(const Mirror* mirror, sigstore::TufRequest file);

  const Options* options_;
  Fetcher* fetcher_;
  const Pool* pool_;
  ExpiringCache<AnyVerifier> verifiers_{256};
  std::shared_ptr<Mirror> own_mirror_;
  // Those that policies name.
  ExpiringCache<std::shared_ptr<Mirror>> mirrors_{32};
  SingleFlight<std::string, Result<>> updating_;
  Scope refreshing_;
  SingleFlight<std::string, Result<AnyVerifier>> making_;
};

}  // namespace keelson::policy::registry
