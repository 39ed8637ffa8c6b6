#include <array>
#include <set>

#include "keelson/api/names.h"
#include "keelson/api/quantity.h"
#include "keelson/api/selector.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/configuration.h"
#include "apps/policy/engine/field.h"

namespace keelson::policy {
namespace {

constexpr std::string_view kChartFilters =
    "[Event,*,*] [*/*,kube-system,*] [*/*,kube-public,*] [*/*,kube-node-lease,*] [Node,*,*] "
    "[Node/?*,*,*] [APIService,*,*] [APIService/?*,*,*] [TokenReview,*,*] "
    "[SubjectAccessReview,*,*] [SelfSubjectAccessReview,*,*] [Binding,*,*] [Pod/binding,*,*] "
    "[ReplicaSet,*,*] [ReplicaSet/?*,*,*] [EphemeralReport,*,*] [ClusterEphemeralReport,*,*]";

constexpr auto kConfigurationShapes = std::to_array<Shape>({
    {"webhooks", "namespaceSelector:selector objectSelector:selector ..."},
    {"selector", "matchLabels:{text} matchExpressions:[map]"},
    {"condition", "name:text! expression:text!"},
});

// As in Kyverno, spaces count, and a part that is left out matches only the empty name. An entry
// that cannot be read is dropped, and the others hold.
Result<> read_filters(std::string_view text, std::vector<Configuration::Filter>& filters) {
  Result<> outcome;
  for (std::size_t end = 0; (end = text.find(']')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    const std::size_t begin = text.rfind('[', end);
    if (begin == std::string_view::npos) continue;
    const std::string_view entry = text.substr(begin + 1, end - begin - 1);
    std::vector<std::string_view> parts = split(entry, ',');
    if (entry.empty()) continue;
    if (parts.size() > 3 || parts[0].empty() || split(parts[0], '/').size() > 4) {
      outcome = fail("[{}] is not [kind,namespace,name]", entry);
      continue;
    }
    parts.resize(3);
    filters.push_back({parse_kind(parts[0]), std::string(parts[1]), std::string(parts[2])});
  }
  if (text.contains('[')) return fail("a [ is not closed");
  return outcome;
}

std::vector<std::string> comma_separated(std::string_view text) {
  std::vector<std::string> entries;
  for (const std::string_view entry : split(text, ',')) {
    if (!trim(entry).empty()) entries.emplace_back(trim(entry));
  }
  return entries;
}

Result<> read_requesters(std::string_view text, Configuration& configuration,
                         std::vector<std::string> Configuration::Requesters::* list) {
  for (const std::string_view entry : comma_separated(text)) {
    if (!entry.starts_with('!')) {
      (configuration.excluded.*list).emplace_back(entry);
    } else if (entry.size() > 1) {
      (configuration.included.*list).emplace_back(trim(entry.substr(1)));
    }
  }
  return {};
}

Result<> read_boolean(std::string_view text, bool& target) {
  const std::optional<bool> value = parse_boolean(text);
  if (!value) return fail("{} is neither true nor false", quote(text));
  target = *value;
  return {};
}

Result<Value> read_json(std::string_view text, std::string_view type) {
  KEELSON_TRY(Value value, parse_json(text));
  if (!value.is_null()) KEELSON_CHECK(check_shape(Field(value), type, kConfigurationShapes));
  return value;
}

Result<> read_selectors(std::string_view text, Configuration& configuration) {
  KEELSON_TRY(const Value webhooks, read_json(text, "webhooks"));
  for (const std::string_view key : {"namespaceSelector", "objectSelector"}) {
    const Field selector = Field(webhooks)[key];
    if (selector) KEELSON_CHECK(selector.blame(LabelSelector::from_value(selector.value())));
  }
  configuration.namespace_selector = webhooks["namespaceSelector"];
  configuration.object_selector = webhooks["objectSelector"];
  return {};
}

Result<> read_conditions(std::string_view text, Value& target) {
  KEELSON_TRY(const Value conditions, read_json(text, "[condition]"));
  std::set<std::string_view> names;
  for (const Value& condition : conditions.items()) {
    const std::string_view name = condition["name"].as_string();
    if (!names.insert(name).second) return fail("two conditions are named {}", quote(name));
  }
  target = conditions;
  return {};
}

Result<> read_key(std::string_view key, std::string_view text, Configuration& into) {
  using Requesters = Configuration::Requesters;
  if (key == "resourceFilters") return read_filters(text, into.filters);
  if (key == "excludeUsernames") return read_requesters(text, into, &Requesters::usernames);
  if (key == "excludeGroups") return read_requesters(text, into, &Requesters::groups);
  if (key == "excludeRoles") return read_requesters(text, into, &Requesters::roles);
  if (key == "excludeClusterRoles") return read_requesters(text, into, &Requesters::cluster_roles);
  if (key == "enableDefaultRegistryMutation") return read_boolean(text, into.adds_default_registry);
  if (key == "generateSuccessEvents") return read_boolean(text, into.success_events);
  if (key == "webhooks") return read_selectors(text, into);
  if (key == "matchConditions") return read_conditions(text, into.match_conditions);
  if (key == "successEventActions") {
    into.success_event_actions = comma_separated(text);
  } else if (key == "webhookAnnotations") {
    KEELSON_TRY(into.webhook_annotations, read_json(text, "{text}"));
  } else if (key == "webhookLabels") {
    KEELSON_TRY(into.webhook_labels, read_json(text, "{text}"));
  } else if (key == "defaultRegistry") {
    if (!is_dns_subdomain(to_lower(text.substr(0, text.find('/'))))) {
      return fail("{} does not begin with a host name", quote(text));
    }
    into.default_registry = text;
  } else if (key == "updateRequestThreshold") {
    // keelson makes no UpdateRequests.
    if (!parse_integer(text)) return fail("{} is not a whole number", quote(text));
  } else if (key == "maxContextSize") {
    // keelson has its own limits on what a review looks up.
    KEELSON_CHECK(Quantity::parse(text));
  } else {
    return fail("Kyverno 1.19 has no such key");
  }
  return {};
}

}  // namespace

Configuration Configuration::defaults() {
  Configuration configuration;
  if (!read_filters(kChartFilters, configuration.filters)) fatal("the default filters are wrong");
  return configuration;
}

Configuration Configuration::of(const Value& data) {
  Configuration configuration{.data = data.is_null() ? Value::map() : data};
  for (const Member& member : data.members()) {
    const Result<> read = read_key(member.name(), member.value.as_string(), configuration);
    if (!read) configuration.problems.push_back(read.error().within(member.name()).message());
  }
  return configuration;
}

}  // namespace keelson::policy
