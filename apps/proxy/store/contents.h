#pragma once

#include <memory>
#include <vector>

#include "keelson/value/persistent_map.h"

#include "apps/proxy/store/selection.h"

namespace keelson::proxy {

// One resource's objects at one moment. Immutable: any thread, and a copy is O(1).
class Contents {
 public:
  // The entries may come in any order.
  explicit Contents(std::shared_ptr<const Layout> layout, std::vector<EntryPtr> entries = {});

  const Layout& layout() const { return *layout_; }
  std::size_t size() const { return by_key_.size(); }
  // nullptr when there is none.
  EntryPtr find(const Key& key) const;
  // The entry of that key, or else one beside it, or nullptr.
  const Entry* nearest(const Key& key) const;
  // How many keys follow `key`, in one namespace or in all.
  std::size_t count_after(const Key& key, std::string_view ns) const;

  // `before` is the current entry of the key, or nullptr. `after` is nullptr to remove it.
  [[nodiscard]] Contents replacing(const EntryPtr& before, const EntryPtr& after) const;

 private:
  friend class Cursor;
  using Index = PersistentMap<Key, EntryPtr>;

  std::optional<Key> node_key(const Entry* entry) const;

  std::shared_ptr<const Layout> layout_;
  Index by_key_;
  // Under the key "node/namespace/name".
  Index by_node_;
};

// Walks a selection's entries in the API server's order. One owner; a copy advances independently.
class Cursor {
 public:
  // It begins after the key `after`, if there is one.
  Cursor(Contents contents, Selection selection, const std::optional<Key>& after = {});

  // nullptr at the end. The entry lasts as long as the cursor.
  const Entry* next();
  // Whether entries of the range are left, though perhaps none of them matches.
  bool has_more() const;
  // How many entries of the range are left. It is O(log n).
  std::size_t candidates() const;
  // How many of them match, going by a sample of a few hundred. For fewer it is exact.
  std::size_t estimate_matches() const;
  const Contents& contents() const { return contents_; }

 private:
  Contents contents_;
  Selection selection_;
  bool is_by_node_ = false;
  Contents::Index::Iterator at_;
  // The first key past the range, if it has an end.
  std::optional<Key> end_;
};

}  // namespace keelson::proxy
