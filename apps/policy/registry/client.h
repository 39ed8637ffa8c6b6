#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keelson/async/single_flight.h"

#include "apps/policy/registry/challenge.h"
#include "apps/policy/registry/docker_config.h"
#include "apps/policy/registry/expiring_cache.h"
#include "apps/policy/registry/fetcher.h"
#include "apps/policy/registry/manifest.h"

namespace keelson::policy::registry {

inline constexpr std::size_t kMaxManifestBytes = 4U << 20U;
inline constexpr std::size_t kMaxBlobBytes = 10U << 20U;
inline constexpr std::size_t kMaxReferrerPages = 20;
inline constexpr std::size_t kMaxListedReferrers = 1000;

// A repository, and the logins with which to read it. Immutable.
class Repository {
 public:
  // The logins are tried in order. `hint` is added to a refusal, to say what else was looked for.
  Repository(const ImageName& image, std::vector<Login> logins, bool allows_insecure,
             std::string hint = {});

  const std::string& registry() const { return state_->registry; }
  const std::string& path() const { return state_->path; }
  const std::vector<Login>& logins() const { return state_->logins; }
  bool allows_insecure() const { return state_->allows_insecure; }
  const std::string& hint() const { return state_->hint; }
  // Equal only for the same repository with the same logins. Whatever is cached of a repository is
  // cached under this, so that nobody is told what their own logins could not have read.
  const std::string& key() const { return state_->key; }

 private:
  struct State {
    std::string registry;
    std::string path;
    std::vector<Login> logins;
    bool allows_insecure = false;
    std::string hint;
    std::string key;
  };

  std::shared_ptr<const State> state_;
};

// Reads from registries, by the OCI distribution specification. All that it returns has been hashed
// against its digest. A refusal is an Error with the status as its code. One loop.
class RegistryClient {
 public:
  using OneLoop = void;

  // The fetcher must outlive it. `timeout` is for the work that callers share, such as a login.
  RegistryClient(Fetcher* fetcher, Duration timeout) : fetcher_(fetcher), timeout_(timeout) {}

  // What the tag names now. The registry is asked every time.
  Task<Result<sigstore::Digest>> resolve(Repository repository, std::string tag);
  // `reference` is a tag or a digest.
  Task<Result<Manifest>> manifest(Repository repository, std::string reference);
  Task<Result<std::string>> blob(Repository repository, Descriptor descriptor);
  // From the referrers API or, where there is none, from the index that is tagged sha256-D. The
  // list is only the registry's word: an entry's own manifest says what it is.
  Task<Result<std::vector<Descriptor>>> referrers(Repository repository, sigstore::Digest subject);

 private:
  // The value of an Authorization header.
  struct Token {
    std::string header;
    Duration lifetime;
    // Why it may not be enough, or "".
    std::string caveat = {};
  };

  Task<Result<Fetched>> get(Repository repository, std::string method, std::string target,
                            std::size_t max_bytes);
  Task<Result<Fetched>> get_with_login(Repository repository, Fetch request);
  Task<Result<http::Url>> base_url(Repository repository);
  Task<Result<bool>> answers_at(http::Url url);
  Task<Result<std::string>> find_scheme(std::string registry);
  Task<Result<Token>> log_in(Repository repository, http::Url base, Challenge challenge,
                             Login login);
  Task<Result<sigstore::Digest>> resolve_now(Repository repository, std::string tag);

  Fetcher* fetcher_;
  Duration timeout_;
  // By registry, for those that may speak plain HTTP.
  ExpiringCache<std::string> schemes_{256};
  ExpiringCache<std::string> tokens_{4096};
  // The digest to which each tag's manifest last hashed. It is no answer: it only lets a HEAD that
  // names the same digest stand in for a GET, which Docker Hub would count as a pull.
  ExpiringCache<sigstore::Digest> last_hashed_{4096};
  SingleFlight<std::string, Result<std::string>> finding_schemes_;
  SingleFlight<std::string, Result<Token>> logging_in_;
  SingleFlight<std::string, Result<sigstore::Digest>> resolving_;
};

// The reason of an error in what was pushed, such as a malformed manifest or too many signatures.
// Whoever may push an image may push that beside it, so no failurePolicy must forgive it.
inline constexpr std::string_view kBadContent = "BadContent";

inline Error bad_content(const Error& cause) { return Error(cause.message(), kBadContent); }

// The registry has answered, and the answer is no, or is of no use.
inline bool is_refusal(const Error& error) {
  return error.code() == 401 || error.code() == 403 || error.code() == 404 ||
         error.reason() == kBadContent;
}

// "sha256-D", to which cosign adds ".sig" or ".att".
std::string tag_for(const sigstore::Digest& digest);

}  // namespace keelson::policy::registry
