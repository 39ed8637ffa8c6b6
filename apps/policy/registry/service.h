#pragma once

#include <memory>
#include <optional>

#include "apps/policy/registry/keychain.h"
#include "apps/policy/registry/verification.h"

namespace keelson::policy::registry {

// Answers what policies ask about images. One loop; images.h gives it a thread of its own.
//
// Only what a digest settles is cached: that an attestor signed it, the statements, and its
// metadata. Each entry is filed under the repository and the logins that read it. A tag is looked
// up every time, and no failure is kept. Equal questions that come at once share one answer.
class ImageService {
 public:
  using OneLoop = void;

  static constexpr std::size_t kMaxCachedBytes = 64U << 20U;

  struct Reply {
    ImageAnswer answer;
    // Until then, the same question with the same logins has the same answer.
    Instant holds_until = Instant::min();
    bool is_cached = false;
  };

  // The options have been checked. `cluster` is where the pull Secrets are.
  ImageService(Options options, std::optional<Client> cluster);

  // Ends within the options' timeout.
  Task<Result<Reply>> answer(std::shared_ptr<const ImageQuery> query);

 private:
  using Query = std::shared_ptr<const ImageQuery>;

  Task<Result<Reply>> answer_in_time(Query query);
  Task<Result<Reply>> describe(Query query, ImageName image);
  Task<Result<Reply>> check_signed(Query query, std::optional<ImageName> image);
  Task<Result<Verdict>> verify_now(Query query, std::optional<Repository> repository,
                                   sigstore::Digest digest);
  Task<Result<Verdict>> read_metadata(Repository repository, sigstore::Digest digest);
  Task<Result<Reply>> cached_or(std::string key, bool may_recall, Task<Result<Verdict>> work);
  Task<Result<Reply>> work_and_keep(std::string key, Task<Result<Verdict>> work);

  Options options_;
  Pool pool_;
  Fetcher fetcher_;
  RegistryClient client_;
  Keychain keychain_;
  Trust trust_;
  ExpiringCache<ImageAnswer> answers_;
  SingleFlight<std::string, Result<Reply>> answering_;
};

}  // namespace keelson::policy::registry
