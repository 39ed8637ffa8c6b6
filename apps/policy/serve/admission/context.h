#pragma once

#include <map>
#include <memory>
#include <optional>

#include "keelson/async/signal.h"
#include "keelson/cache/cache.h"

#include "apps/policy/engine/request.h"
#include "apps/policy/serve/state/lookups.h"

// The caches that only reviews need. Each starts when a review first does.
namespace keelson::policy::serve {

// A watch of each ConfigMap that a policy has lately read, and of no other. One loop.
class NamedConfigMaps {
 public:
  using OneLoop = void;

  explicit NamedConfigMaps(Client client) : client_(std::move(client)) {}

  // Does nothing unless the call reads a ConfigMap, and there is room.
  void follow(const ApiCall& call);
  // Ends the watches that are old or broken. The next review to need one starts it again.
  void expire();
  const std::shared_ptr<const Answers>& answers() const { return answers_; }

 private:
  struct Watch {
    Key key;
    Instant started;
    std::unique_ptr<Cache> cache;
  };

  void publish();

  Client client_;
  std::shared_ptr<const Answers> answers_;
  std::map<std::string, Watch> watches_;
};

// Which roles people are bound to. One loop.
class Bindings {
 public:
  using OneLoop = void;

  explicit Bindings(const Client& client);

  // Waits until the bindings are loaded.
  Task<Requester> with_roles(Requester requester);

 private:
  Signal changed_;
  Cache namespaced_;
  Cache cluster_wide_;
};

}  // namespace keelson::policy::serve
