#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"

namespace keelson::controller {

class Queue;

// What one controller, or the program as a whole, needs of a resource.
struct CacheUse {
  // Whether the change is to something that this user reads.
  bool is_affected_by(const Change& change) const;

  // Stands for the controller; nullptr for the program.
  const Queue* user = nullptr;
  CacheOptions options;
  // The controller only named the resource. It takes the program's cache if there is one, and
  // otherwise whole objects.
  bool is_implicit = false;
};

// The options of the one cache that serves all of these, of which there must be at least one.
Result<CacheOptions> options_for(const std::vector<CacheUse>& uses);

// A resource that the runtime has heard of, watched or not. Its address never changes.
struct Source {
  bool is_loaded() const { return state != Cache::State::loading; }
  // Whether a plan may rest on the snapshot.
  bool is_usable() const { return is_loaded() && is_current; }
  // Whether the cache leaves something out of its objects.
  bool is_partial() const {
    return cache && (cache->options().query.metadata_only || cache->options().is_projected());
  }
  // Whether the use counts for nothing, being implicit where the program has a cache of its own.
  bool overrides(const CacheUse& use) const {
    return use.is_implicit && std::ranges::count(uses, nullptr, &CacheUse::user) > 0;
  }
  // For a set of sources in 64 bits. Sources may share a bit, which only costs a needless run.
  std::uint64_t bit() const { return std::uint64_t{1} << (id % 64); }

  std::size_t id = 0;
  Resource resource;
  std::string api_version;
  std::vector<CacheUse> uses;
  std::unique_ptr<Cache> cache;

  // These are as of the cache's last call to its listener.
  Cache::State state = Cache::State::loading;
  Snapshot snapshot;
  bool is_current = false;
  // It stays true while a wider cache loads in place of one that had loaded.
  bool was_loaded = false;
  std::size_t lists = 0;
  std::size_t restores = 0;
  // Its watch was broken when another cache found a restore, so a restore that it finds is that
  // one.
  bool awaits_known_restore = false;

  std::deque<Cache::Listener> listeners;
  // Until someone has read it in these ways, the work that serves such reads is skipped.
  bool is_listed = false;
  bool is_searched = false;
  bool is_read_whole = false;
  bool has_reported_misuse = false;
};

class Sources {
 public:
  Source& of(const Resource& resource);
  // nullptr when no cache has objects of its kind.
  Source* watching(const Object& object);

  std::deque<Source>& all() { return sources_; }
  const std::deque<Source>& all() const { return sources_; }

 private:
  std::deque<Source> sources_;
};

}  // namespace keelson::controller
