#pragma once

#include <map>
#include <memory>

#include "keelson/async/signal.h"
#include "keelson/async/threads.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/rulebook.h"
#include "apps/policy/serve/settings.h"

namespace keelson::policy::serve {

// Follows the cluster's policies, exceptions and kinds, on every replica. One loop.
class Keeper {
 public:
  using OneLoop = void;

  // The latest of what it knows. Any thread.
  struct Feed {
    Published<std::shared_ptr<const Rulebook>> rulebook;
    Published<Snapshot> namespaces;
  };

  // The runtime must not run once this is dropped.
  Keeper(Client client, Runtime* runtime, Settings settings);

  Task<> run();
  // Null until every policy has been read.
  const std::shared_ptr<const Rulebook>& rulebook() const { return rulebook_; }
  const Feed& feed() const { return feed_; }
  // The rulebook, once it is another than `known` or the deadline has passed.
  Task<std::shared_ptr<const Rulebook>> next(std::shared_ptr<const Rulebook> known,
                                             Instant deadline = Instant::max());

 private:
  Task<> follow_catalog();
  void watch_custom_kinds();
  void note(const CustomKind& kind, std::span<const Change> changes);
  void mark_stale();
  bool is_loaded() const;
  Rulebook compile() const;
  void add_policies(Rulebook& book, const Snapshot& policies) const;
  void add_exceptions(Rulebook& book, const Snapshot& exceptions) const;

  Client client_;
  Runtime* runtime_;
  Settings settings_;
  std::shared_ptr<const Catalog> catalog_;
  std::map<const CustomKind*, Resource> watched_;
  std::vector<Object> former_;
  std::shared_ptr<const Rulebook> rulebook_;
  Feed feed_;
  bool is_stale_ = false;
  bool have_definitions_changed_ = false;
  Signal stale_;
  Signal definitions_changed_;
  Signal published_;
  Cache definitions_;
};

}  // namespace keelson::policy::serve
