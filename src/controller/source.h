#pragma once

#include <algorithm>
#include <deque>
#include <map>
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

  // The queue of the controller that needs it, or nullptr for the program.
  const Queue* user = nullptr;
  CacheOptions options;
  // The controller only named the resource. It takes the program's cache if there is one, and
  // otherwise whole objects.
  bool is_implicit = false;
  // The user only wants to hear of changes, so any cache will do. Its options count only while the
  // resource has no other user.
  bool is_fallback = false;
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
  // Stands for this source in a 64-bit set. Sources may share a bit, which only costs a needless
  // run.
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
  // What Sources::partial_caches_dropped() gave once its last partial cache had been dropped.
  std::size_t partial_cache_dropped_at = 0;
  // It stays true while a wider cache loads in place of one that had loaded.
  bool was_loaded = false;
  std::size_t lists = 0;
  std::size_t restores = 0;
  // Its watch was broken when another cache found that the cluster had been restored. If it finds
  // a restore too, that is the same one, and is not announced again.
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

  void drop_cache(Source& source);
  // How many caches that left something out have been dropped. A plan that is being carried out may
  // still hold their objects.
  std::size_t partial_caches_dropped() const { return partial_caches_dropped_; }
  // Whether one of the object's kind has been dropped since that count was `since`.
  bool has_dropped_partial_cache(const Object& object, std::size_t since) const;

  std::deque<Source>& all() { return sources_; }
  const std::deque<Source>& all() const { return sources_; }

 private:
  std::deque<Source> sources_;
  std::multimap<std::string, Source*> by_plural_;
  std::size_t partial_caches_dropped_ = 0;
};

}  // namespace keelson::controller
