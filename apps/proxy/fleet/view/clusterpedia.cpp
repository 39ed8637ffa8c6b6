// The part of Search that reads Clusterpedia's search labels.

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/proxy/fleet/view/search.h"

namespace keelson::proxy::fleet {
namespace {

constexpr std::int64_t kMaxSeniority = 8;
constexpr std::size_t kMaxNameParts = 32;

// A date or a time in UTC, RFC 3339, or Unix time in 10 digits of seconds or 13 of milliseconds.
Result<Timestamp> parse_moment(std::string text) {
  constexpr std::int64_t kLastSecond = 9'000'000'000;
  if (const std::optional<std::int64_t> number = parse_integer(text); number && *number >= 0) {
    const std::chrono::milliseconds since(text.size() == 10 ? *number * 1000 : *number);
    if ((text.size() == 10 || text.size() == 13) && since.count() / 1000 <= kLastSecond) {
      return Timestamp(since);
    }
  }
  if (!text.contains('T')) {
    text += text.contains(' ') ? "Z" : "T00:00:00Z";
    std::ranges::replace(text, ' ', 'T');
  }
  if (const Result<Timestamp> moment = parse_timestamp(text)) return moment;
  return fail("it must be a date such as 2025-01-31, an RFC 3339 time, or a Unix time");
}

Result<Search::SortKey> parse_sort_key(std::string_view text) {
  constexpr std::string_view kDescending = "_desc";
  const bool is_descending = text.ends_with(kDescending);
  if (is_descending) text.remove_suffix(kDescending.size());
  if (text == "cluster") return Search::SortKey{"cluster", is_descending};
  if (text == "name") return Search::SortKey{"metadata.name", is_descending};
  if (text == "namespace") return Search::SortKey{"metadata.namespace", is_descending};
  if (text == "created_at") return Search::SortKey{"metadata.creationTimestamp", is_descending};
  if (text == "resource_version") return Search::SortKey{"metadata.resourceVersion", is_descending};
  return fail("{} is not cluster, namespace, name, created_at or resource_version", quote(text));
}

}  // namespace

Result<> Search::add_clusterpedia(Term term) {
  if (term.values.empty()) return fail("it needs a value");
  if (term.key == "clusters" || term.key == "namespaces" || term.key == "names") {
    std::vector<Term>& terms =
        term.key == "clusters" ? clusters_ : (term.key == "names" ? whole_names_ : namespaces_);
    terms.push_back(std::move(term));
    return {};
  }
  if (term.is_negated) return fail("it cannot be negated");
  if (term.key == "fuzzy-name") {
    // Clusterpedia wants every one of the values in the name.
    if (names_.size() + term.values.size() > kMaxNameParts) {
      return fail("a search has at most {} parts of a name", kMaxNameParts);
    }
    for (const std::string& part : term.values) names_.push_back({.values = {part}});
    return {};
  }
  if (term.key == "orderby") {
    pages_by_offset = true;
    for (const std::string& text : term.values) {
      KEELSON_TRY(SortKey key, parse_sort_key(text));
      if (std::ranges::count(order, key.path, &SortKey::path) == 0) order.push_back(std::move(key));
    }
    return {};
  }
  if (term.values.size() > 1) return fail("it takes one value");
  return term.key.starts_with("owner-") ? set_controller(term.key, term.values.front())
                                        : set_clusterpedia(term.key, term.values.front());
}

Result<> Search::set_clusterpedia(std::string_view key, const std::string& text) {
  if (key == "limit" || key == "size" || key == "offset") {
    return set(key == "offset" ? "offset" : "limit", text, {});
  }
  if (key == "since" || key == "before") {
    KEELSON_TRY(const Timestamp moment, parse_moment(text));
    bound_creation(key == "since", key == "since" ? moment : moment - 1ns);
    return {};
  }
  if (key != "with-continue" && key != "with-remaining-count") {
    return fail("its key is not one of Clusterpedia's that keelson knows");
  }
  const std::optional<bool> is_on = parse_boolean(text);
  if (!is_on) return fail("it must be true or false");
  pages_by_offset = true;
  if (key == "with-continue") {
    continues = is_on;
  } else {
    counts_remaining = *is_on;
  }
  return {};
}

Result<> Search::set_controller(std::string_view key, const std::string& text) {
  if (key == "owner-seniority") {
    const std::int64_t number = parse_integer(text).value_or(-1);
    if (number < 0 || number > kMaxSeniority) return fail("it must be 0 to {}", kMaxSeniority);
    controller.seniority = static_cast<std::size_t>(number);
    return {};
  }
  if (key != "owner-uid" && key != "owner-name" && key != "owner-gr") {
    return fail("its key is not one of Clusterpedia's that keelson knows");
  }
  std::string& field = key == "owner-uid"
                           ? controller.uid
                           : (key == "owner-name" ? controller.name : controller.resource);
  if (!field.empty()) return fail("it is given twice");
  field = text;
  return {};
}

}  // namespace keelson::proxy::fleet
