#pragma once

#include <deque>
#include <memory>
#include <string>

#include "keelson/cache/cache.h"

namespace keelson::controller {

// A resource that the runtime has heard of, watched or not. It stays where it is.
struct Source {
  bool is_loaded() const { return state != Cache::State::loading; }
  // For a set of sources that may hold a few too many.
  std::uint64_t bit() const { return std::uint64_t{1} << (id % 64); }
  // Two bits that stand for one of its objects, in a set of 64.
  std::uint64_t mark_of(const Key& key) const;

  std::size_t id = 0;
  Resource resource;
  std::string api_version;
  std::unique_ptr<Cache> cache;
  // As of the cache's last call.
  Cache::State state = Cache::State::loading;
  Snapshot snapshot;
  std::deque<Cache::Listener> listeners;
  // Until someone has read it these ways, a change need not look for such readers.
  bool is_listed = false;
  bool is_searched = false;
  bool has_reported_misuse = false;
};

class Sources {
 public:
  Source& of(const Resource& resource);
  // nullptr when no cache has objects of its kind.
  Source* watching(const Object& object);

  const std::deque<Source>& all() const { return sources_; }

 private:
  std::deque<Source> sources_;
};

}  // namespace keelson::controller
