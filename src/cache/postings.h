#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/key.h"
#include "keelson/value/persistent_map.h"

namespace keelson::detail {

// One index of a snapshot: the keys of the objects under each term. Immutable. The keys are kept in
// short sorted runs, since a tree node for each would take as much memory as a projected Pod.
class Postings {
 public:
  Postings() = default;
  // Each term's keys must be strictly ascending.
  explicit Postings(const std::map<std::string, std::vector<Key>>& keys_by_term);

  // The key must not be under that term yet.
  [[nodiscard]] Postings with(std::string_view term, const Key& key) const;
  // The key must be under that term.
  [[nodiscard]] Postings without(std::string_view term, const Key& key) const;

  // In order. An empty `ns` means every namespace.
  std::vector<Key> find(std::string_view term, std::string_view ns) const;
  // What find() would have to look through, in O(log n).
  std::size_t cost_of(std::string_view term, std::string_view ns) const;

 private:
  // A run holds a term's keys up to `last`, and above those of the run before it.
  struct Bound {
    Value term;
    Key last;

    std::strong_ordering operator<=>(const Bound& other) const;
    bool operator==(const Bound& other) const { return (*this <=> other) == 0; }
  };
  using Run = std::vector<Key>;
  using Runs = PersistentMap<Bound, std::shared_ptr<const Run>>;

  explicit Postings(Runs runs) : runs_(std::move(runs)) {}

  Runs runs_;
};

}  // namespace keelson::detail
