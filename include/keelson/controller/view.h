#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/api/selector.h"
#include "keelson/async/threads.h"
#include "keelson/base/time.h"
#include "keelson/cache/cache.h"
#include "keelson/controller/plan.h"

namespace keelson {

// Why a run failed. A plain value.
struct Failure {
  // After a failed write, this is the server's own error, with its code and reason.
  Error error;
  // Nothing when the reconciler itself failed, or a live read did.
  std::optional<Write::Verb> verb;
};

// What a View::of() gives for time(), last_failure() and resource(). A plain value.
struct ViewOptions {
  // Nothing means the real clock.
  std::optional<Timestamp> time;
  std::optional<Failure> last_failure;
  Resource resource;
};

// What a reconciler sees of the cluster: the caches of the resources that the manager watches.
// One loop; copies are the same view, and last only as long as that reconcile.
//
// Every read is remembered, misses too, and a change to what it gave runs the reconciler again. A
// change counts only if it is to a field that the controller declared. A new resourceVersion alone
// counts in a metadata-only cache, and after whole().
//
// The plan is thrown away after a read of an unknown index, or of a resource that is not watched,
// is loading, or whose watch is broken. The key runs again when that is over, so nothing is ever
// written for lack of knowledge.
class View {
 public:
  using OneLoop = void;
  class Backend;

  explicit View(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}
  // A fixed cluster, for testing a reconciler as a plain function. Each object goes through the
  // projection and indexes of the cache for its kind; a kind without one is kept whole.
  static View of(const std::vector<Object>& objects, const std::vector<CacheOptions>& caches = {},
                 Value remembered = {}, ViewOptions options = {});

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

  // Whether the resource can be read, for a reconciler that can go on without it. Nothing when it
  // is not watched, and `loading` also while its watch is broken. This keeps the plan.
  std::optional<Cache::State> state(const Resource& resource) const;

  // A value from elsewhere than the cluster's objects, such as compiled settings. The key runs
  // again when another version is published.
  template <class T>
  std::shared_ptr<const T> read(const Published<T>& input) const {
    return std::static_pointer_cast<const T>(read_input(input.cell(), {}, nullptr));
  }
  // The same for a key that depends on only a part of it. The key runs again when the value's
  // `std::size_t revision_of(std::string_view part) const` gives another number.
  template <class T>
  std::shared_ptr<const T> read(const Published<T>& input, std::string_view part) const {
    return std::static_pointer_cast<const T>(
        read_input(input.cell(), part, [](const void* value, std::string_view name) -> std::size_t {
          return static_cast<const T*>(value)->revision_of(name);
        }));
  }

  // The resource of the key being reconciled. It is empty for a controller that has none.
  const Resource& resource() const;
  // What this key's last plan asked to remember; null at first.
  Value remembered() const;
  // Why this key's last run failed, if it did. It is the first failure of that run.
  std::optional<Failure> last_failure() const;

  // The wall clock. Time passing wakes nobody: use Plan::requeue_after().
  Timestamp time() const;

  // For an AsyncReconciler whose work is too long for one plan: makes this plan's live reads and
  // writes now, with the checks of the Lease and of --dry-run. Its other parts are ignored. Await
  // it before the reconciler returns.
  Task<Result<>> execute(Plan plan) const;

  using RevisionOf = std::size_t (*)(const void* value, std::string_view part);

 private:
  std::shared_ptr<const void> read_input(const std::shared_ptr<detail::Cell>& input,
                                         std::string_view part, RevisionOf revision_of) const;

  std::shared_ptr<Backend> backend_;
};

}  // namespace keelson
