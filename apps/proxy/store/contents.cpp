#include "apps/proxy/store/contents.h"

#include <algorithm>

namespace keelson::proxy {
namespace {

// The smallest key that is greater than `key`.
Key just_after(const Key& key) { return {key.ns(), std::string(key.name()) + '\0'}; }

// A key after all of the namespace's: names are UTF-8, which never has the byte 0xFF.
Key end_of_namespace(std::string_view ns) { return {ns, "\xFF"}; }

}  // namespace

Contents::Contents(std::shared_ptr<const Layout> layout, std::vector<EntryPtr> entries)
    : layout_(std::move(layout)) {
  std::vector<Index::Entry> by_key;
  std::vector<Index::Entry> by_node;
  const auto key_of = [](const EntryPtr& entry) -> const Key& { return entry->key(); };
  std::ranges::sort(entries, {}, key_of);
  entries.erase(std::ranges::unique(entries, {}, key_of).begin(), entries.end());
  for (const EntryPtr& entry : entries) {
    by_key.push_back({entry->key(), entry});
    if (auto key = node_key(entry.get())) by_node.push_back({*std::move(key), entry});
  }
  std::ranges::sort(by_node, {}, &Index::Entry::key);
  by_key_ = Index::from_sorted(std::move(by_key));
  by_node_ = Index::from_sorted(std::move(by_node));
}

std::optional<Key> Contents::node_key(const Entry* entry) const {
  const std::optional<std::size_t> field = layout_->node_field();
  if (entry == nullptr || !field || entry->field(*field).empty()) return std::nullopt;
  return Key(entry->field(*field), entry->key().text());
}

EntryPtr Contents::find(const Key& key) const {
  const EntryPtr* found = by_key_.find(key);
  return found != nullptr ? *found : nullptr;
}

const Entry* Contents::nearest(const Key& key) const {
  auto at = by_key_.lower_bound(key);
  if (at == by_key_.end() || at->key.ns() != key.ns()) at = by_key_.lower_bound(Key(key.ns(), ""));
  if (at == by_key_.end()) at = by_key_.begin();
  return at == by_key_.end() ? nullptr : at->value.get();
}

std::size_t Contents::count_after(const Key& key, std::string_view ns) const {
  return (ns.empty() ? size() : by_key_.rank(end_of_namespace(ns))) - by_key_.rank(just_after(key));
}

Contents Contents::replacing(const EntryPtr& before, const EntryPtr& after) const {
  Contents next = *this;
  next.by_key_ = after ? by_key_.with(after->key(), after) : by_key_.without(before->key());
  const std::optional<Key> left = node_key(before.get());
  const std::optional<Key> joined = node_key(after.get());
  if (left && left != joined) next.by_node_ = next.by_node_.without(*left);
  if (joined) next.by_node_ = next.by_node_.with(*joined, after);
  return next;
}

Cursor::Cursor(Contents contents, Selection selection, const std::optional<Key>& after)
    : contents_(std::move(contents)), selection_(std::move(selection)) {
  const Range& range = selection_.range();
  const bool names_one = range.names_one(contents_.layout());
  is_by_node_ = !names_one && !range.node.empty();
  if (is_by_node_) {
    at_ = contents_.by_node_.lower_bound(after ? just_after(Key(range.node, after->text()))
                                               : Key(range.node, ""));
    end_ = end_of_namespace(range.node);
    return;
  }
  Key first;
  if (names_one) {
    first = Key(range.ns, range.name);
    end_ = just_after(first);
  } else if (!range.ns.empty()) {
    first = Key(range.ns, "");
    end_ = end_of_namespace(range.ns);
  }
  at_ = contents_.by_key_.lower_bound(after ? std::max(first, just_after(*after)) : first);
}

bool Cursor::has_more() const {
  return at_ != std::default_sentinel && (!end_ || at_->key < *end_);
}

std::size_t Cursor::candidates() const {
  if (!has_more()) return 0;
  const Contents::Index& index = is_by_node_ ? contents_.by_node_ : contents_.by_key_;
  return (end_ ? index.rank(*end_) : index.size()) - index.rank(at_->key);
}

std::size_t Cursor::estimate_matches() const {
  constexpr std::size_t kSampleSize = 256;
  const std::size_t total = candidates();
  if (total == 0 || !selection_.has_selectors()) return total;
  const std::size_t sampled = std::min(total, kSampleSize);
  std::size_t matches = 0;
  // The objects of one app lie side by side, so the first few are no fair sample.
  const Contents::Index& index = is_by_node_ ? contents_.by_node_ : contents_.by_key_;
  const std::size_t first = index.rank(at_->key);
  for (std::size_t tested = 0; tested < sampled; ++tested) {
    if (selection_.matches(*index.nth(first + (tested * total / sampled)).value)) ++matches;
  }
  return matches * total / sampled;
}

const Entry* Cursor::next() {
  while (has_more()) {
    const Entry* entry = at_->value.get();
    ++at_;
    if (selection_.matches(*entry)) return entry;
  }
  return nullptr;
}

}  // namespace keelson::proxy
