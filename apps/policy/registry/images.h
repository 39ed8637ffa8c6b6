#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keelson/async/threads.h"
#include "keelson/client/config.h"
#include "keelson/value/persistent_map.h"

#include "apps/policy/engine/images/query.h"
#include "apps/policy/registry/options.h"

namespace keelson::policy::registry {

// The way to the ImageService, which has a thread of its own so that no handshake, download or
// signature holds up a review. Any thread; copies reach the same service.
class Images {
 public:
  // An answer that comes from the cache has this key.
  static constexpr std::string_view kIsCached = "isCached";

  // Runs the service from when it is first asked something, until the task is dropped. Until then
  // there is no thread. `cluster` is where the pull Secrets are.
  static Task<> serve_when_asked(Images images, Options options,
                                 std::optional<ClusterConfig> cluster);
  // Runs it now, for a program that has no loop to wait on.
  std::unique_ptr<LoopThread> start(Options options, std::optional<ClusterConfig> cluster) const;

  // The answer as ImageAnswer::to_value() gives it. It comes within the options' timeout. Any loop.
  Task<Result<Value>> ask(std::shared_ptr<const ImageQuery> query) const;
  // The same at once, if the query of this name is about a digest and was answered within the last
  // few seconds. It saves the trip to the service, and a round of evaluation.
  std::optional<Value> recall(const std::string& name) const;

 private:
  class Host;

  struct Question {
    std::shared_ptr<const ImageQuery> query;
    Mailbox<Result<Value>>::Sender reply;
  };
  struct Recent {
    Value answer;
    Instant expiry;
  };
  using Inbox = std::optional<Mailbox<Question>::Sender>;

  static Task<> run_host(Images images, Options options, std::optional<ClusterConfig> cluster);

  Published<bool> is_asked_;
  Published<Inbox> inbox_;
  Published<PersistentMap<std::string, Recent>> recent_;
};

}  // namespace keelson::policy::registry
