#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "keelson/cache/field_mask.h"
#include "keelson/cache/snapshot.h"
#include "keelson/client/client.h"

namespace keelson {

// What to keep of one resource. A plain value.
struct CacheOptions {
  Query query;
  // Reshapes an object as it arrives, or attaches what was worked out from it. The result must keep
  // what identity_of() does. Prefer `fields`, with which controllers can share a cache.
  Pure<Object(const Object&)> projection;
  std::vector<Index> indexes;
  // Whether a program is unready while this cache is loading or broken.
  bool gates_readiness = true;
  // The fields to keep. With neither these nor a projection, only managedFields are dropped.
  FieldMask fields;
  // The query's namespace and selectors only save work, and the reader copes with objects outside
  // them. It can then share a watch with a reader that needs more.
  bool may_widen = false;

  // What a cache with these options keeps of `object`. That always includes its finalizers.
  Object project(const Object& object) const;
  // Whether `fields` or `projection` leaves something out.
  bool is_projected() const { return projection || !fields.empty(); }
  // The options of one cache that serves the readers of both, or why there are none.
  Result<CacheOptions> merged(const CacheOptions& other) const;
  // Whether a cache with these options has all that `other` asks for, and nothing that it cannot
  // cope with.
  bool serves(const CacheOptions& other) const;
};

// Only its apiVersion, kind, namespace, name, uid, resourceVersion and deletionTimestamp.
Object identity_of(const Object& object);

// Follows one resource from when it is made until it is dropped. One loop.
class Cache {
 public:
  using OneLoop = void;
  // `absent`: the server does not serve the resource, so the snapshot is empty. A cache that holds
  // objects believes that only after half a minute, since a restarting server may say it too.
  enum class State : std::uint8_t { loading, synced, absent };
  // Called once the snapshot shows the changes, and also, with none, when only the state changed.
  // A list comes as one call. An object replaced by another of its name is deleted, then added.
  // A later list may change an object and keep or lower its resourceVersion. It reports as changed
  // every object whose attachment has no operator==.
  using Listener = std::function<void(std::span<const Change>)>;

  Cache(Client client, CacheOptions options, Listener listener = {});
  ~Cache();

  const CacheOptions& options() const;
  Snapshot snapshot() const;
  State state() const;
  // Whether the snapshot is at least as new as this resourceVersion of the same resource.
  bool has_reached(std::string_view version) const;
  // How long ago the watch broke or began to fail; zero while it works.
  Duration broken_for() const;
  // Whether the cache has loaded, and its watch is known to continue the history that the snapshot
  // shows. It is false from when a watch breaks until the cache has made sure again, because the
  // cluster may have been restored from a backup meanwhile. The listener hears of each flip.
  bool is_current() const;
  // How often a list has shown that the cluster went back in time. It grows just before the call of
  // the listener that delivers that list's changes.
  std::size_t restores() const;
  // How many whole lists it has taken in. The listener is called after each.
  std::size_t lists() const;

 private:
  class Store;
  std::unique_ptr<Store> store_;
};

}  // namespace keelson
