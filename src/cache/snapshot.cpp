#include "keelson/cache/snapshot.h"

#include <algorithm>
#include <limits>

#include "src/cache/postings.h"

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

std::vector<std::string> sorted_terms(const Index& index, const Object* object) {
  if (object == nullptr) return {};
  std::vector<std::string> terms = index.terms(*object);
  std::ranges::sort(terms);
  terms.erase(std::ranges::unique(terms).begin(), terms.end());
  return terms;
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

  std::vector<detail::Postings> postings;
  for (const Index& index : *indexes_) {
    std::map<std::string, std::vector<Key>> keys_by_term;
    for (const auto& [key, object] : entries) {
      for (std::string& term : sorted_terms(index, &object))
        keys_by_term[std::move(term)].push_back(key);
    }
    postings.emplace_back(keys_by_term);
  }
  objects_ = PersistentMap<Key, Object>::from_sorted(std::move(entries));
  postings_ = std::make_shared<const std::vector<detail::Postings>>(std::move(postings));
}

std::vector<Object> Snapshot::list(std::string_view ns, const LabelSelector& selector) const {
  const auto labels = position_of(*indexes_, kLabelIndex);
  const LabelSelector::Requirement* rarest = nullptr;
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const auto& requirement : selector.requirements()) {
    if (!labels || requirement.op != LabelSelector::Operator::in) continue;
    std::size_t candidates = 0;
    for (const std::string& text : requirement.values) {
      candidates += (*postings_)[*labels].cost_of(label_term(requirement.key, text), ns);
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

void Snapshot::reindex(const Object* before, const Object* after) {
  std::shared_ptr<std::vector<detail::Postings>> changed;
  for (std::size_t index = 0; index < indexes_->size(); ++index) {
    const std::vector<std::string> old = sorted_terms((*indexes_)[index], before);
    const std::vector<std::string> wanted = sorted_terms((*indexes_)[index], after);
    if (old == wanted) continue;
    if (!changed) changed = std::make_shared<std::vector<detail::Postings>>(*postings_);
    detail::Postings& postings = (*changed)[index];
    for (const std::string& term : old) {
      if (!std::ranges::binary_search(wanted, term))
        postings = postings.without(term, before->key());
    }
    for (const std::string& term : wanted) {
      if (!std::ranges::binary_search(old, term)) postings = postings.with(term, after->key());
    }
  }
  if (changed) postings_ = std::move(changed);
}

void Snapshot::collect(std::size_t index, std::string_view term, std::string_view ns,
                       std::vector<Object>& found) const {
  for (const Key& key : (*postings_)[index].find(term, ns)) found.push_back(*get(key));
}

}  // namespace keelson
