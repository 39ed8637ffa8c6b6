#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

namespace keelson {

// An ordered map. Immutable: any thread. A copy is O(1), and a change gives a new map in
// O(log n) that shares the rest. It is an AVL tree whose nodes know their subtree's size.
template <class K, class V>
class PersistentMap {
  struct Node;
  using Link = std::shared_ptr<const Node>;

 public:
  struct Entry {
    K key;
    V value;
  };

  // Valid while any copy of its map lasts.
  class Iterator {
   public:
    using value_type = Entry;
    using difference_type = std::ptrdiff_t;

    const Entry& operator*() const { return ahead_.back()->entry; }
    const Entry* operator->() const { return &**this; }
    Iterator& operator++() {
      const Node* next = ahead_.back()->right.get();
      ahead_.pop_back();
      for (; next != nullptr; next = next->left.get()) ahead_.push_back(next);
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return ahead_.empty(); }

   private:
    friend PersistentMap;
    std::vector<const Node*> ahead_;
  };

  PersistentMap() = default;

  // O(n). The keys must be strictly ascending.
  static PersistentMap from_sorted(std::vector<Entry> entries) {
    return PersistentMap(build(entries.data(), entries.size()));
  }

  std::size_t size() const { return count(root_); }
  bool empty() const { return !root_; }

  const V* find(const K& key) const {
    for (const Node* node = root_.get(); node != nullptr;) {
      const auto order = key <=> node->entry.key;
      if (order == 0) return &node->entry.value;
      node = order < 0 ? node->left.get() : node->right.get();
    }
    return nullptr;
  }

  // How many keys are less than `key`.
  std::size_t rank(const K& key) const {
    std::size_t before = 0;
    for (const Node* node = root_.get(); node != nullptr;) {
      const bool passed = node->entry.key < key;
      if (passed) before += count(node->left) + 1;
      node = passed ? node->right.get() : node->left.get();
    }
    return before;
  }

  // The entry that has `position` others before it, which must be less than size().
  const Entry& nth(std::size_t position) const {
    const Node* node = root_.get();
    while (position != count(node->left)) {
      const bool is_right = position > count(node->left);
      if (is_right) position -= count(node->left) + 1;
      node = is_right ? node->right.get() : node->left.get();
    }
    return node->entry;
  }

  Iterator begin() const {
    return first_where([](const K& /*key*/) { return true; });
  }
  Iterator lower_bound(const K& least) const {
    return first_where([&](const K& key) { return !(key < least); });
  }
  std::default_sentinel_t end() const { return {}; }

  [[nodiscard]] PersistentMap with(K key, V value) const {
    return PersistentMap(insert(root_, {std::move(key), std::move(value)}));
  }
  [[nodiscard]] PersistentMap without(const K& key) const {
    return find(key) != nullptr ? PersistentMap(erase(root_, key)) : *this;
  }

 private:
  struct Node {
    Entry entry;
    Link left;
    Link right;
    std::uint32_t size;
    std::int32_t height;
  };

  explicit PersistentMap(Link root) : root_(std::move(root)) {}

  template <class Reached>
  Iterator first_where(Reached reached) const {
    Iterator first;
    first.ahead_.reserve(static_cast<std::size_t>(height(root_)));
    for (const Node* node = root_.get(); node != nullptr;) {
      const bool candidate = reached(node->entry.key);
      if (candidate) first.ahead_.push_back(node);
      node = candidate ? node->left.get() : node->right.get();
    }
    return first;
  }

  static std::uint32_t count(const Link& node) { return node ? node->size : 0; }
  static std::int32_t height(const Link& node) { return node ? node->height : 0; }

  static Link make(Link left, Entry entry, Link right) {
    const std::uint32_t size = count(left) + count(right) + 1;
    const std::int32_t levels = std::max(height(left), height(right)) + 1;
    return std::make_shared<const Node>(std::move(entry), std::move(left), std::move(right), size,
                                        levels);
  }

  static Link build(Entry* entries, std::size_t size) {
    if (size == 0) return nullptr;
    const std::size_t half = size / 2;
    return make(build(entries, half), std::move(entries[half]),
                build(entries + half + 1, size - half - 1));
  }

  static Link balance(Link left, const Entry& entry, Link right) {
    if (height(left) > height(right) + 1) {
      const Link& inner = left->right;
      if (height(left->left) >= height(inner)) {
        return make(left->left, left->entry, make(inner, entry, std::move(right)));
      }
      return make(make(left->left, left->entry, inner->left), inner->entry,
                  make(inner->right, entry, std::move(right)));
    }
    if (height(right) > height(left) + 1) {
      const Link& inner = right->left;
      if (height(right->right) >= height(inner)) {
        return make(make(std::move(left), entry, inner), right->entry, right->right);
      }
      return make(make(std::move(left), entry, inner->left), inner->entry,
                  make(inner->right, right->entry, right->right));
    }
    return make(std::move(left), entry, std::move(right));
  }

  static Link insert(const Link& node, Entry entry) {
    if (!node) return make(nullptr, std::move(entry), nullptr);
    const auto order = entry.key <=> node->entry.key;
    if (order == 0) return make(node->left, std::move(entry), node->right);
    if (order < 0) return balance(insert(node->left, std::move(entry)), node->entry, node->right);
    return balance(node->left, node->entry, insert(node->right, std::move(entry)));
  }

  static Link erase(const Link& node, const K& key) {
    const auto order = key <=> node->entry.key;
    if (order < 0) return balance(erase(node->left, key), node->entry, node->right);
    if (order > 0) return balance(node->left, node->entry, erase(node->right, key));
    if (!node->right) return node->left;
    const Node* next = node->right.get();
    while (next->left) next = next->left.get();
    return balance(node->left, next->entry, erase(node->right, next->entry.key));
  }

  Link root_;
};

}  // namespace keelson
