#include "apps/proxy/fleet/view/search.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "apps/proxy/fleet/table/field_path.h"

namespace keelson::proxy::fleet {
namespace {

constexpr auto kTermPrefixes = std::to_array<std::string_view>(
    {kSearchPrefix, "search.clusterpedia.io/", "internalstorage.clusterpedia.io/"});
// Each term is tested on every object, so their number is bounded.
constexpr std::size_t kMaxTerms = 32;
constexpr std::size_t kMaxValues = 1024;

// Splits a selector at the commas outside parentheses.
std::vector<std::string_view> split_terms(std::string_view text) {
  std::vector<std::string_view> terms;
  std::size_t start = 0;
  bool is_inside = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == ')') is_inside = text[at] == '(';
    if (text[at] != ',' || is_inside) continue;
    terms.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  terms.push_back(text.substr(start));
  return terms;
}

Result<Duration> parse_age(std::string_view text) {
  constexpr std::int64_t kMaxDays = 36'500;
  const auto days =
      text.ends_with('d') ? parse_integer(text.substr(0, text.size() - 1)) : std::nullopt;
  const Duration age = days && *days >= 0 && *days <= kMaxDays
                           ? *days * 24h
                           : parse_duration(text).value_or(Duration(-1));
  if (age < 0s || age > kMaxDays * 24h)
    return fail("{} is not an age such as 90m or 7d", quote(text));
  return age;
}

Result<> check_field_path(std::string_view path) {
  if (std::ranges::count(split(path, '.'), "") == 0 && !path.contains('[')) return {};
  return fail("{} is not a field path such as spec.containers.image", quote(path));
}

bool is_among(const std::vector<std::string>& values, std::string_view text) {
  return std::ranges::find(values, text) != values.end();
}

}  // namespace

Result<Search::Term> Search::Term::parse(std::string_view text) {
  Term term{.key = std::string(text.substr(0, text.find_first_of("=! (")))};
  std::string_view rest = trim(text.substr(term.key.size()));
  if (rest.empty()) return term;
  const auto take = [&](std::string_view word) {
    const bool is_there = rest.starts_with(word);
    if (is_there) rest = trim(rest.substr(word.size()));
    return is_there;
  };
  term.is_negated = rest.starts_with("!=") || rest.starts_with("notin");
  if (take("==") || take("!=") || take("=")) {
    term.values.emplace_back(rest);
  } else if ((take("in") || take("notin")) && take("(") && rest.ends_with(')')) {
    for (const std::string_view value : split(rest.substr(0, rest.size() - 1), ',')) {
      term.values.emplace_back(trim(value));
    }
  } else {
    return fail("it needs =, !=, in (...) or notin (...)");
  }
  if (is_among(term.values, "")) return fail("a value is empty");
  if (term.values.size() > kMaxValues) return fail("it has more than {} values", kMaxValues);
  return term;
}

bool Search::has_terms(std::string_view selector) {
  return std::ranges::any_of(kTermPrefixes,
                             [&](std::string_view prefix) { return selector.contains(prefix); });
}

Result<Search> Search::take_from(std::string& labels, Timestamp present) {
  Search search;
  if (!has_terms(labels)) return search;
  std::vector<std::string> others;
  std::size_t count = 0;
  for (const std::string_view given : split_terms(labels)) {
    const std::string_view text = trim(given);
    if (!has_terms(text)) {
      others.emplace_back(text);
      continue;
    }
    if (++count > kMaxTerms) return fail("a search has at most {} terms", kMaxTerms);
    const std::string_view prefix = text.substr(0, text.find('/') + 1);
    if (std::ranges::count(kTermPrefixes, prefix) == 0) {
      return fail("{} is not a search term", quote(text));
    }
    const Result<Term> term = Term::parse(text.substr(prefix.size()));
    const Result<> added = !term                     ? term.error()
                           : prefix == kSearchPrefix ? search.add(*term, present)
                                                     : search.add_clusterpedia(*term);
    if (!added) return added.error().within(fmt::format("the search term {}", quote(text)));
  }
  SortKey& own = search.own_order_;
  if (own.is_descending && own.path.empty()) own.path = "metadata.name";
  if (!own.path.empty()) search.order.insert(search.order.begin(), own);
  const Controller& controller = search.controller;
  if (!controller.is_given() && (controller.seniority > 0 || !controller.resource.empty())) {
    return fail("owner-seniority and owner-gr need an owner-name or an owner-uid");
  }
  labels = join(others, ",");
  return search;
}

Result<> Search::add(Term term, Timestamp present) {
  if (term.key == "cluster" || term.key == "name" || term.key == "owner") {
    if (term.values.empty()) return fail("it needs a value");
    if (term.key == "cluster") {
      clusters_.push_back(std::move(term));
    } else {
      (term.key == "name" ? names_ : owners_).push_back(std::move(term));
    }
    return {};
  }
  if (term.is_negated || term.values.size() > 1) return fail("it takes = and one value");
  return set(term.key, term.values.empty() ? "" : term.values.front(), present);
}

Result<> Search::set(std::string_view key, const std::string& text, Timestamp present) {
  if (key == "newer-than" || key == "older-than") {
    KEELSON_TRY(const Duration age, parse_age(text));
    bound_creation(key == "newer-than", present - age);
  } else if (key == "order-by") {
    KEELSON_CHECK(check_field_path(text));
    own_order_.path = text == "name" || text == "namespace" ? "metadata." + text : text;
    if (text == "created") own_order_.path = "metadata.creationTimestamp";
  } else if (key == "order") {
    if (text != "asc" && text != "desc") return fail("it must be asc or desc");
    own_order_.is_descending = text == "desc";
  } else if (key == "limit") {
    const std::int64_t number = parse_integer(text).value_or(0);
    if (number < 1) return fail("it must be a whole number from 1 up");
    limit = static_cast<std::size_t>(number);
  } else if (key == "offset") {
    const std::int64_t number = parse_integer(text).value_or(-1);
    if (number < 0) return fail("it must be a whole number from 0 up");
    offset = static_cast<std::size_t>(number);
    pages_by_offset = true;
  } else if (key == "count" || key == "partial") {
    const std::optional<bool> is_on = text.empty() ? true : parse_boolean(text);
    if (!is_on) return fail("it must be true or false");
    (key == "count" ? counts : is_partial) = *is_on;
  } else {
    return fail(
        "its key is not cluster, name, owner, newer-than, older-than, order-by, order, "
        "limit, offset, count or partial");
  }
  return {};
}

void Search::bound_creation(bool is_earliest, Timestamp moment) {
  if (is_earliest) {
    created_after_ = std::max(moment, created_after_.value_or(moment));
  } else {
    created_before_ = std::min(moment, created_before_.value_or(moment));
  }
}

Result<> Search::take_from(FieldSelector& fields, const Layout& layout) {
  std::vector<FieldSelector::Requirement> known;
  for (const FieldSelector::Requirement& each : fields.requirements()) {
    if (each.field == "metadata.name" || layout.find_field(each.field) ||
        (each.field == "metadata.namespace" && layout.resource().namespaced)) {
      known.push_back(each);
      continue;
    }
    KEELSON_CHECK(check_field_path(each.field));
    if (fields_.size() == kMaxTerms) return fail("a search has at most {} fields", kMaxTerms);
    fields_.push_back({each.field, !each.equal, {each.value}});
  }
  fields = FieldSelector(std::move(known));
  return {};
}

bool Search::all_hold(const std::vector<Term>& terms, std::string_view text) {
  return std::ranges::all_of(
      terms, [&](const Term& term) { return is_among(term.values, text) != term.is_negated; });
}

bool Search::wants_cluster(std::string_view name) const { return all_hold(clusters_, name); }

bool Search::wants_namespace(std::string_view ns) const { return all_hold(namespaces_, ns); }

std::vector<std::string> Search::named_clusters() const {
  std::vector<std::string> names;
  for (const Term& term : clusters_) {
    if (!term.is_negated) names.insert(names.end(), term.values.begin(), term.values.end());
  }
  return names;
}

bool Search::wants_name(std::string_view name) const {
  const auto is_inside = [&](const std::string& part) { return name.contains(part); };
  return all_hold(whole_names_, name) && std::ranges::all_of(names_, [&](const Term& term) {
           return std::ranges::any_of(term.values, is_inside) != term.is_negated;
         });
}

bool Search::reads_bodies() const {
  return !owners_.empty() || !fields_.empty() || created_after_ || created_before_ ||
         controller.is_given();
}

bool Search::wants_body(std::string_view json) const {
  const auto has_field_value = [&](const Term& term) {
    std::vector<Value> found = values_at(json, term.key);
    if (found.empty()) found.emplace_back();
    const auto is_it = [&](const Value& value) { return is_among(term.values, text_of(value)); };
    return std::ranges::any_of(found, is_it) != term.is_negated;
  };
  const auto has_owner = [&](const Term& term) {
    const auto is_it = [&](const Value& owner) {
      const std::string_view name = owner["name"].as_string();
      return is_among(term.values, name) || is_among(term.values, owner["uid"].as_string()) ||
             is_among(term.values, fmt::format("{}/{}", owner["kind"].as_string(), name));
    };
    return std::ranges::any_of(values_at(json, "metadata.ownerReferences"), is_it) !=
           term.is_negated;
  };
  if (!std::ranges::all_of(fields_, has_field_value) || !std::ranges::all_of(owners_, has_owner)) {
    return false;
  }
  if (!created_after_ && !created_before_) return true;
  const std::vector<Value> times = values_at(json, "metadata.creationTimestamp");
  const Result<Timestamp> created = parse_timestamp(times.empty() ? "" : times.front().as_string());
  return created && *created >= created_after_.value_or(*created) &&
         *created <= created_before_.value_or(*created);
}

}  // namespace keelson::proxy::fleet
