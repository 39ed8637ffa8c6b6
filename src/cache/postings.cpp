#include "src/cache/postings.h"

#include <algorithm>

namespace keelson::detail {
namespace {

// A change copies one run.
constexpr std::size_t kLongestRun = 32;
// No name or namespace holds this byte, so it sorts after them all.
constexpr std::string_view kAfterAll = "\xff";

Key first_key_in(std::string_view ns) { return ns.empty() ? Key() : Key(ns, ""); }
Key last_key_in(std::string_view ns) {
  return ns.empty() ? Key(kAfterAll, "") : Key(ns, kAfterAll);
}

std::shared_ptr<const std::vector<Key>> run_of(std::span<const Key> keys) {
  return std::make_shared<const std::vector<Key>>(keys.begin(), keys.end());
}

}  // namespace

std::strong_ordering Postings::Bound::operator<=>(const Bound& other) const {
  const auto order = term.as_string() <=> other.term.as_string();
  return order != 0 ? order : last <=> other.last;
}

Postings::Postings(const std::map<std::string, std::vector<Key>>& keys_by_term) {
  std::vector<Runs::Entry> runs;
  for (const auto& [text, keys] : keys_by_term) {
    const Value term(text);
    std::span<const Key> rest = keys;
    for (; rest.size() > kLongestRun; rest = rest.subspan(kLongestRun)) {
      runs.push_back({{term, rest[kLongestRun - 1]}, run_of(rest.first(kLongestRun))});
    }
    runs.push_back({{term, last_key_in({})}, run_of(rest)});
  }
  runs_ = Runs::from_sorted(std::move(runs));
}

Postings Postings::with(std::string_view term, const Key& key) const {
  const auto at = runs_.lower_bound({term, key});
  if (at == runs_.end() || at->key.term.as_string() != term) {
    return Postings(runs_.with({term, last_key_in({})}, run_of({&key, 1})));
  }
  const Run& old = *at->value;
  const auto place = std::ranges::lower_bound(old, key);
  Run keys;
  keys.reserve(old.size() + 1);
  keys.insert(keys.end(), old.begin(), place);
  keys.push_back(key);
  keys.insert(keys.end(), place, old.end());
  if (keys.size() <= kLongestRun) {
    return Postings(runs_.with(at->key, std::make_shared<const Run>(std::move(keys))));
  }
  const auto lower = std::span(keys).first(kLongestRun / 2);
  return Postings(runs_.with({at->key.term, lower.back()}, run_of(lower))
                      .with(at->key, run_of(std::span(keys).subspan(lower.size()))));
}

Postings Postings::without(std::string_view term, const Key& key) const {
  const auto at = runs_.lower_bound({term, key});
  if (at == runs_.end()) return *this;
  Run keys = *at->value;
  std::erase(keys, key);
  return Postings(keys.empty() ? runs_.without(at->key)
                               : runs_.with(at->key, std::make_shared<const Run>(std::move(keys))));
}

std::vector<Key> Postings::find(std::string_view term, std::string_view ns) const {
  const Key first = first_key_in(ns);
  std::vector<Key> found;
  for (auto at = runs_.lower_bound({term, first});
       at != runs_.end() && at->key.term.as_string() == term; ++at) {
    const Run& keys = *at->value;
    for (auto key = std::ranges::lower_bound(keys, first); key != keys.end(); ++key) {
      if (!ns.empty() && key->ns() != ns) return found;
      found.push_back(*key);
    }
  }
  return found;
}

std::size_t Postings::cost_of(std::string_view term, std::string_view ns) const {
  const Bound last{term, last_key_in(ns)};
  const std::size_t whole_runs = runs_.rank(last) - runs_.rank({term, first_key_in(ns)});
  const auto at = runs_.lower_bound(last);
  const bool has_more = at != runs_.end() && at->key.term == last.term;
  return (whole_runs * kLongestRun) + (has_more ? at->value->size() : 0);
}

}  // namespace keelson::detail
