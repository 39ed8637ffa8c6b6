#include "apps/policy/engine/classic/match.h"

#include <algorithm>
#include <cctype>

#include "keelson/base/text.h"

#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

bool is_version(std::string_view text) {
  return text == "*" || (text.size() > 1 && text[0] == 'v' && std::isdigit(text[1]) != 0);
}

// Whether every wanted key and value, which may hold wildcards, matches some member of the map.
bool has_wildcard_pairs(const Value& wanted, const Value& map) {
  return std::ranges::all_of(wanted.members(), [&](const Member& pair) {
    return std::ranges::any_of(map.members(), [&](const Member& member) {
      return wildcard_match(pair.name(), member.name()) &&
             wildcard_match(pair.value.as_string(), member.value.as_string());
    });
  });
}

bool is_subject(const Value& subject, const Value& user) {
  const std::string_view kind = subject["kind"].as_string();
  const std::string_view name = subject["name"].as_string();
  const std::string_view username = user["username"].as_string();
  if (kind == "ServiceAccount") {
    return wildcard_match(
        fmt::format("system:serviceaccount:{}:{}", subject["namespace"].as_string(), name),
        username);
  }
  if (kind == "User") return wildcard_match(name, username);
  return kind == "Group" && std::ranges::any_of(user["groups"].items(), [&](const Value& group) {
           return wildcard_match(name, group.as_string());
         });
}

bool lacks_all(const std::vector<std::string>& wanted, const std::vector<std::string>& held) {
  return !wanted.empty() && std::ranges::find_first_of(wanted, held) == wanted.end();
}

bool is_kind(const Interest& kind, const Request& request) {
  // A rule for Pods also covers the ephemeral containers that are added to them later.
  const bool debugging = request.subresource == "ephemeralcontainers";
  return kind.covers(request.resource, request.subresource) ||
         (debugging && kind.covers(request.resource, ""));
}

}  // namespace

bool any_wildcard_match(const std::vector<std::string>& patterns, std::string_view text) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return wildcard_match(pattern, text); });
}

Interest parse_kind(std::string_view text) {
  std::vector<std::string_view> parts = split(text, '/');
  const std::vector<std::string_view> last = split(parts.back(), '.');
  parts.pop_back();
  parts.insert(parts.end(), last.begin(), last.end());
  const bool any_kind = parts.size() == 2 && parts[0] == "*" && to_lower(parts[1]) == parts[1];
  const bool has_version = parts.size() > 1 && is_version(parts[0]) && !any_kind;
  const bool has_group = parts.size() > (has_version ? 3 : 2);
  Interest interest;
  auto next = parts.begin();
  if (has_group) interest.group = *next++;
  if (has_group || has_version) interest.version = *next++;
  interest.kind = *next++;
  if (next != parts.end()) interest.subresource = *next;
  return interest;
}

Result<std::optional<WildcardSelector>> WildcardSelector::compile(const Field& selector) {
  if (!selector) return std::optional<WildcardSelector>();
  WildcardSelector compiled;
  Value plain = selector.value();
  for (const Member& label : selector.value()["matchLabels"].members()) {
    if (!has_wildcard(label.name()) && !has_wildcard(label.value.as_string())) continue;
    compiled.wildcards_ = compiled.wildcards_.with(label.name(), label.value);
    plain = plain.without({"matchLabels", label.name()});
  }
  KEELSON_TRY(compiled.plain_, selector.blame(LabelSelector::from_value(plain)));
  return std::optional(std::move(compiled));
}

bool WildcardSelector::matches(const Value& labels) const {
  return plain_.matches(labels) && has_wildcard_pairs(wildcards_, labels);
}

bool WildcardSelector::matches_namespace(Evaluation& evaluation) const {
  const Result<Value>& found = evaluation.namespace_object();
  if (found) return matches(found->at({"metadata", "labels"}));
  evaluation.abandon(found.error().within("failed to read the labels of the namespace"));
  return false;
}

Result<Match::Filter> Match::Filter::compile(const Field& filter, Role role) {
  const Field resources = filter["resources"];
  Filter compiled{.role = role,
                  .name = resources["name"].text(),
                  .names = resources["names"].texts(),
                  .namespaces = resources["namespaces"].texts(),
                  .annotations = resources["annotations"].value(),
                  .roles = filter["roles"].texts(),
                  .cluster_roles = filter["clusterRoles"].texts(),
                  .subjects = filter["subjects"].value()};
  for (const std::string& name : resources["operations"].texts()) {
    compiled.operations.push_back(parse_operation(name).value_or(Operation::create));
  }
  for (const std::string& kind : resources["kinds"].texts()) {
    compiled.kinds.push_back(parse_kind(kind));
  }
  KEELSON_TRY(compiled.selector, WildcardSelector::compile(resources["selector"]));
  KEELSON_TRY(compiled.namespace_selector,
              WildcardSelector::compile(resources["namespaceSelector"]));
  compiled.describes_resource =
      compiled.selector || compiled.namespace_selector || !compiled.name.empty() ||
      std::ranges::any_of(resources.value().members(),
                          [](const Member& member) { return member.value.size() > 0; });
  return compiled;
}

bool Match::Filter::names_requester() const {
  return !roles.empty() || !cluster_roles.empty() || subjects.size() > 0;
}

std::string_view Match::Filter::requester_mismatch(const Requester& requester) const {
  if (lacks_all(roles, requester.roles)) return "roles";
  if (lacks_all(cluster_roles, requester.cluster_roles)) return "clusterRoles";
  const auto fits = [&](const Value& subject) { return is_subject(subject, requester.user_info); };
  return subjects.size() == 0 || std::ranges::any_of(subjects.items(), fits) ? "" : "subjects";
}

std::string_view Match::Filter::object_mismatch(const Request& request, const Value& object) const {
  const Value& metadata = object["metadata"];
  const auto [ns, own_name] = matched_names(request, object);
  if (!name.empty() && !wildcard_match(name, own_name)) return "name";
  if (!names.empty() && !any_wildcard_match(names, own_name)) return "names";
  if (!namespaces.empty() && !any_wildcard_match(namespaces, ns)) return "namespaces";
  if (!has_wildcard_pairs(annotations, metadata["annotations"])) return "annotations";
  return !selector || selector->matches(metadata["labels"]) ? "" : "selector";
}

std::string_view Match::Filter::mismatch(Evaluation& evaluation, const Request& request,
                                         const Value& object) const {
  const auto fits = [&](const Interest& kind) { return is_kind(kind, request); };
  if (!kinds.empty() && std::ranges::none_of(kinds, fits)) return "kinds";
  if (role != Role::exception && !operations.empty() &&
      std::ranges::count(operations, request.operation) == 0) {
    return "operations";
  }
  const bool asks_who = names_requester() && (role != Role::match || request.requester.is_known());
  if (!describes_resource && !asks_who) return "an empty filter";
  std::string_view field = object_mismatch(request, object);
  if (field.empty() && asks_who) field = requester_mismatch(request.requester);
  if (!field.empty() || !namespace_selector) return field;
  const bool selected = request.resource.kind == "Namespace"
                            ? role == Role::exception
                            : namespace_selector->matches_namespace(evaluation);
  return selected ? "" : "namespaceSelector";
}

Result<Match> Match::compile(const Field& block, Role role) {
  Match compiled;
  compiled.one_is_enough_ = block.value()["any"].size() > 0;
  std::vector<Field> filters = block[compiled.one_is_enough_ ? "any" : "all"].items();
  if (compiled.one_is_enough_ && block.value()["all"].size() > 0) {
    return block.fault("cannot have both any and all");
  }
  if (filters.empty()) filters.push_back(block);
  for (const Field& filter : filters) {
    KEELSON_TRY(Filter one, Filter::compile(filter, role));
    compiled.filters_.push_back(std::move(one));
  }
  return compiled;
}

std::string_view Match::mismatch(Evaluation& evaluation, const Request& request,
                                 const Value& object) const {
  std::string_view nearest = one_is_enough_ ? "kinds" : "";
  for (const Filter& filter : filters_) {
    const std::string_view field = filter.mismatch(evaluation, request, object);
    if (field.empty() == one_is_enough_) return field;
    if (field != "kinds") nearest = field;
  }
  return nearest;
}

bool Match::may_match(const Candidate& candidate) const {
  const std::string_view ns =
      candidate.resource.kind == "Namespace" ? candidate.name : candidate.ns;
  const auto is_its_kind = [&](const Interest& kind) {
    return kind.covers(candidate.resource, "");
  };
  const auto fits = [&](const Filter& filter) {
    return (filter.name.empty() || wildcard_match(filter.name, candidate.name)) &&
           (filter.names.empty() || any_wildcard_match(filter.names, candidate.name)) &&
           (filter.namespaces.empty() || any_wildcard_match(filter.namespaces, ns)) &&
           (filter.kinds.empty() || std::ranges::any_of(filter.kinds, is_its_kind)) &&
           (!filter.selector || candidate.labels == nullptr ||
            filter.selector->matches(*candidate.labels));
  };
  return one_is_enough_ ? std::ranges::any_of(filters_, fits) : std::ranges::all_of(filters_, fits);
}

std::vector<Interest> Match::interests() const {
  std::vector<Interest> interests;
  for (const Filter& filter : filters_) {
    std::vector<Operation> operations = filter.operations;
    for (const Filter& other : filters_) {
      if (!one_is_enough_ && operations.empty()) operations = other.operations;
    }
    // In `any`, a filter without kinds fits every kind.
    if (filter.kinds.empty() && one_is_enough_) interests.push_back({.operations = operations});
    for (const Interest& kind : filter.kinds) {
      interests.push_back(kind);
      interests.back().operations = operations;
    }
  }
  return interests;
}

std::vector<Exception::Reach> Match::reach() const {
  // Past this many pairs of a namespace and a name, a filter is known by its namespaces alone.
  constexpr std::size_t kMaxPairs = 1024;
  std::vector<Exception::Reach> reach;
  for (const Filter& filter : filters_) {
    std::vector<std::string> namespaces = filter.namespaces;
    std::vector<std::string> names = filter.names;
    if (namespaces.empty() || std::ranges::any_of(namespaces, has_wildcard)) namespaces = {""};
    if (names.empty() || (namespaces.size() > 1 && namespaces.size() * names.size() > kMaxPairs)) {
      names = {filter.name};
    }
    for (const std::string& ns : namespaces) {
      for (const std::string& name : names) {
        reach.push_back({.ns = ns, .name_prefix = name.substr(0, name.find_first_of("*?"))});
      }
    }
    // Whatever meets all of the filters meets the first.
    if (!one_is_enough_) break;
  }
  return reach;
}

bool Match::reads_requester() const {
  return std::ranges::any_of(filters_, &Filter::names_requester);
}

}  // namespace keelson::policy
