#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/api/selector.h"
#include "keelson/base/time.h"
#include "keelson/cache/cache.h"

namespace keelson {

// What a reconciler sees of the cluster: the caches of the resources that the manager watches.
// One loop; copies are the same view, and last only as long as that reconcile.
//
// Every read is remembered, misses too, and a change to what it gave runs the reconciler again; a
// new resourceVersion alone counts as one only in a metadata-only cache, and after whole().
// After a read of a resource that is still loading or not watched, or of an unknown index, the
// plan is thrown away: nothing is ever written for lack of knowledge.
class View {
 public:
  using OneLoop = void;
  class Backend;

  explicit View(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}
  // A fixed cluster, for testing a reconciler as a plain function. Each object goes through the
  // projection and indexes of the cache for its kind; a kind without one is kept whole.
  static View of(const std::vector<Object>& objects, const std::vector<CacheOptions>& caches = {},
                 Value remembered = {});

  std::optional<Object> get(const Resource& resource, const Key& key) const;
  std::optional<Object> get(const Resource& resource, std::string_view ns,
                            std::string_view name) const {
    return get(resource, Key(ns, name));
  }
  // An empty `ns` means every namespace.
  std::vector<Object> list(const Resource& resource, std::string_view ns = {},
                           const LabelSelector& selector = {}) const;
  std::vector<Object> find(const Resource& resource, std::string_view index,
                           std::string_view term) const;

  // The whole of an object that a cache keeps only a part of, at the same version and without
  // managedFields. When that is not at hand, this fails with the reason "Pending": return the
  // error, and the runtime fetches the object and runs the reconciler again.
  Result<Object> whole(const Object& cached) const;

  // What this key's last plan asked to remember; null at first.
  Value remembered() const;

  // The wall clock. Time passing wakes nobody: use Plan::requeue_after().
  Timestamp time() const;

 private:
  std::shared_ptr<Backend> backend_;
};

}  // namespace keelson
