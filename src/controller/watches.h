#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "src/controller/runner.h"

namespace keelson::controller {

// Keeps one cache for each resource that has users, and passes its changes on to the controllers.
class Watches {
 public:
  // The users that each source is to have, by the source's id. Nothing happens until commit().
  using Edit = std::map<std::size_t, std::vector<CacheUse>>;

  Watches(SharedState* shared, const std::vector<Runner*>* runners)
      : shared_(shared), runners_(runners) {}

  // Adds a use, merged with what the same user already needs of the resource.
  Result<> add(Edit& edit, CacheUse use);
  void add_implicit(Edit& edit, const Queue* user, const Resource& resource);
  // Adds the controller's caches, and the resources that it only names.
  Result<> declare(Edit& edit, const Queue* user, const Controller& controller);
  void release(Edit& edit, const Queue* user);
  // Starts, widens and ends caches. After a conflict it has changed nothing.
  Result<> commit(Edit edit);

  // These two are Runtime's watch() and unwatch().
  Result<> replace(CacheOptions options);
  void unwatch(Source& source);

  void on_restore(std::function<void()> listener) {
    restore_listeners_.push_back(std::move(listener));
  }

 private:
  std::vector<CacheUse>& uses_of(Edit& edit, const Source& source);
  void start_cache(Source& source, CacheOptions options);
  void end_cache(Source& source);
  void deliver(Source& source, std::span<const Change> changes);
  void note_restore(Source& source);

  SharedState* shared_;
  const std::vector<Runner*>* runners_;
  std::deque<std::function<void()>> restore_listeners_;
  bool is_delivering_ = false;
};

}  // namespace keelson::controller
