#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/api/selector.h"
#include "keelson/base/pure.h"
#include "keelson/value/persistent_map.h"

namespace keelson {
namespace detail {
class Postings;
}

// A way to find objects by something else than their key.
struct Index {
  std::string name;
  // The terms under which an object is found; usually one or none.
  Pure<std::vector<std::string>(const Object&)> terms;
};

// With this index, selecting by label costs what it finds and not what the namespace holds.
Index label_index();

// One object's change. A new object has no `before`, and a deleted one no `after`.
struct Change {
  std::optional<Object> before;
  std::optional<Object> after;

  const Object& latest() const;
};

// One resource's objects at one moment, with their indexes. Immutable: any thread, and a copy is
// O(1). Results come in the order of their keys.
class Snapshot {
 public:
  Snapshot() : Snapshot(std::vector<Index>()) {}
  // Of two objects with one key, the last wins.
  explicit Snapshot(std::vector<Index> indexes, std::vector<Object> objects = {});

  const PersistentMap<Key, Object>& objects() const { return objects_; }
  const std::vector<Index>& indexes() const { return *indexes_; }
  const Object* get(const Key& key) const { return objects_.find(key); }
  // An empty `ns` means every namespace.
  std::vector<Object> list(std::string_view ns = {}, const LabelSelector& selector = {}) const;
  // Nothing when there is no index of that name.
  std::optional<std::vector<Object>> find(std::string_view index, std::string_view term) const;

  [[nodiscard]] Snapshot with(const Object& object) const;
  [[nodiscard]] Snapshot without(const Key& key) const;

 private:
  void reindex(const Object* before, const Object* after);
  void collect(std::size_t index, std::string_view term, std::string_view ns,
               std::vector<Object>& found) const;

  std::shared_ptr<const std::vector<Index>> indexes_;
  PersistentMap<Key, Object> objects_;
  // One for each index.
  std::shared_ptr<const std::vector<detail::Postings>> postings_;
};

}  // namespace keelson
