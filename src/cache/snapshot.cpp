#include "keelson/cache/snapshot.h"

#include <algorithm>
#include <limits>

namespace keelson {
namespace {

constexpr std::string_view kLabelIndex = "keelson.dev/labels";

std::string label_term(std::string_view name, std::string_view text) {
  return std::string(name).append("=").append(text);
}

std::optional<std::size_t> position_of(const std::vector<Index>& indexes, std::string_view name) {
  const auto found = std::ranges::find(indexes, name, &Index::name);
  if (found == indexes.end()) return std::nullopt;
  return static_cast<std::size_t>(found - indexes.begin());
}

}  // namespace

Index label_index() {
  return {.name = std::string(kLabelIndex), .terms = [](const Object& object) {
            std::vector<std::string> terms;
            terms.reserve(object.labels().size());
            for (const Member& label : object.labels().members()) {
              terms.push_back(label_term(label.name(), label.value.as_string()));
            }
            return terms;
          }};
}

const Object& Change::latest() const {
  if (after) return *after;
  if (before) return *before;
  fatal("a change has no object");
}

std::strong_ordering Snapshot::Posting::operator<=>(const Posting& other) const {
  if (index != other.index) return index <=> other.index;
  const auto order = term.as_string() <=> other.term.as_string();
  return order != 0 ? order : key <=> other.key;
}

Snapshot::Snapshot(std::vector<Index> indexes, std::vector<Object> objects)
    : indexes_(std::make_shared<const std::vector<Index>>(std::move(indexes))) {
  if (!std::ranges::is_sorted(objects, {}, &Object::key)) {
    std::ranges::stable_sort(objects, {}, &Object::key);
  }
  std::vector<PersistentMap<Key, Object>::Entry> entries;
  entries.reserve(objects.size());
  for (Object& object : objects) {
    if (!entries.empty() && entries.back().key == object.key()) entries.pop_back();
    entries.push_back({object.key(), std::move(object)});
  }

  using Posted = PersistentMap<Posting, bool>::Entry;
  std::vector<Posted> postings;
  for (const auto& entry : entries) {
    for (Posting& posting : postings_of(&entry.value))
      postings.push_back({std::move(posting), true});
  }
  std::ranges::sort(postings, {}, &Posted::key);
  // Equal terms share their bytes.
  for (std::size_t i = 1; i < postings.size(); ++i) {
    if (postings[i].key.term == postings[i - 1].key.term)
      postings[i].key.term = postings[i - 1].key.term;
  }
  objects_ = PersistentMap<Key, Object>::from_sorted(std::move(entries));
  postings_ = PersistentMap<Posting, bool>::from_sorted(std::move(postings));
}

std::vector<Object> Snapshot::list(std::string_view ns, const LabelSelector& selector) const {
  const auto labels = position_of(*indexes_, kLabelIndex);
  const LabelSelector::Requirement* rarest = nullptr;
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const auto& requirement : selector.requirements()) {
    if (!labels || requirement.op != LabelSelector::Operator::in) continue;
    std::size_t candidates = 0;
    for (const std::string& text : requirement.values) {
      candidates += count(*labels, label_term(requirement.key, text), ns);
    }
    if (candidates < fewest) {
      fewest = candidates;
      rarest = &requirement;
    }
  }

  std::vector<Object> found;
  if (!labels || rarest == nullptr) {
    for (auto at = ns.empty() ? objects_.begin() : objects_.lower_bound(Key(ns, ""));
         at != objects_.end() && (ns.empty() || at->key.ns() == ns); ++at) {
      if (selector.matches(at->value.labels())) found.push_back(at->value);
    }
    return found;
  }
  found.reserve(fewest);
  for (const std::string& text : rarest->values) {
    collect(*labels, label_term(rarest->key, text), ns, found);
  }
  if (selector.requirements().size() > 1) {
    std::erase_if(found, [&](const Object& object) { return !selector.matches(object.labels()); });
  }
  if (rarest->values.size() > 1) {
    std::ranges::sort(found, {}, &Object::key);
    found.erase(std::ranges::unique(found, {}, &Object::key).begin(), found.end());
  }
  return found;
}

std::optional<std::vector<Object>> Snapshot::find(std::string_view index,
                                                  std::string_view term) const {
  const auto position = position_of(*indexes_, index);
  if (!position) return std::nullopt;
  std::vector<Object> found;
  collect(*position, term, {}, found);
  return found;
}

Snapshot Snapshot::with(const Object& object) const {
  Snapshot next = *this;
  next.reindex(get(object.key()), &object);
  next.objects_ = objects_.with(object.key(), object);
  return next;
}

Snapshot Snapshot::without(const Key& key) const {
  Snapshot next = *this;
  next.reindex(get(key), nullptr);
  next.objects_ = objects_.without(key);
  return next;
}

std::vector<Snapshot::Posting> Snapshot::postings_of(const Object* object) const {
  std::vector<Posting> postings;
  for (std::size_t index = 0; object != nullptr && index < indexes_->size(); ++index) {
    for (const std::string& term : (*indexes_)[index].terms(*object)) {
      postings.push_back({.index = index, .term = term, .key = object->key()});
    }
  }
  std::ranges::sort(postings);
  postings.erase(std::ranges::unique(postings).begin(), postings.end());
  return postings;
}

void Snapshot::reindex(const Object* before, const Object* after) {
  const std::vector<Posting> old = postings_of(before);
  const std::vector<Posting> wanted = postings_of(after);
  for (const Posting& posting : old) {
    if (!std::ranges::binary_search(wanted, posting)) postings_ = postings_.without(posting);
  }
  for (const Posting& posting : wanted) {
    if (!std::ranges::binary_search(old, posting)) postings_ = postings_.with(posting, true);
  }
}

std::size_t Snapshot::count(std::size_t index, std::string_view term, std::string_view ns) const {
  // No name or namespace holds this byte, so it sorts after them all.
  constexpr std::string_view kLast = "\xff";
  const Key first = ns.empty() ? Key() : Key(ns, "");
  const Key last = ns.empty() ? Key(kLast, "") : Key(ns, kLast);
  return postings_.rank({.index = index, .term = term, .key = last}) -
         postings_.rank({.index = index, .term = term, .key = first});
}

void Snapshot::collect(std::size_t index, std::string_view term, std::string_view ns,
                       std::vector<Object>& found) const {
  const Posting first{.index = index, .term = term, .key = ns.empty() ? Key() : Key(ns, "")};
  for (auto at = postings_.lower_bound(first); at != postings_.end(); ++at) {
    const Posting& posting = at->key;
    if (posting.index != index || posting.term.as_string() != term) return;
    if (!ns.empty() && posting.key.ns() != ns) return;
    found.push_back(*get(posting.key));
  }
}

}  // namespace keelson
