#include "apps/policy/serve/translation/cluster_policy.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"

#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy::serve {
namespace {

// The filters of a `match` or an `exclude`, including one that is written straight into it.
std::vector<Value> filters_in(const Value& block) {
  std::vector<Value> filters;
  if (const Value own = block.without("any").without("all"); own.size() > 0) filters.push_back(own);
  for (const std::string_view list : {"any", "all"}) {
    std::ranges::copy(block[list].items(), std::back_inserter(filters));
  }
  // Old releases of Kyverno stored `resources: {}` beside `any`.
  std::erase(filters, Value::map({{"resources", Value::map()}}));
  return filters;
}

Value names_in(const Value& resources) {
  const Value& names = resources["names"];
  return resources["name"].as_string().empty() ? names : names.appended(resources["name"]);
}

bool has_wildcard_item(const Value& list) {
  return std::ranges::any_of(list.items(),
                             [](const Value& item) { return has_wildcard(item.as_string()); });
}

bool selects_by_label(const Value& filter) {
  return filter["resources"].contains("selector") ||
         filter["resources"].contains("namespaceSelector");
}

// These give what an admission policy has no way to say, in Kyverno's words, or else nothing.
std::string_view filter_obstacle(const Value& filter, bool excludes) {
  const Value& resources = filter["resources"];
  if (filter["roles"].size() + filter["clusterRoles"].size() + filter["subjects"].size() > 0) {
    return "Roles / ClusterRoles / Subjects in `any/all` is not applicable.";
  }
  if (excludes && resources["kinds"].size() > 0 && resources["namespaces"].size() > 0) {
    return "excluding a resource within a namespace is not applicable.";
  }
  if (resources["annotations"].size() > 0) {
    return "Annotations in resource description is not applicable.";
  }
  if (has_wildcard_item(names_in(resources)))
    return "wildcards in resource name is not applicable.";
  return has_wildcard_item(resources["namespaces"])
             ? "wildcards in namespace name is not applicable."
             : "";
}

std::string block_obstacle(const Value& block, std::string_view name) {
  const bool excludes = name != "match";
  const std::vector<Value> filters = filters_in(block);
  if (block["all"].size() > 1) {
    return fmt::format("multiple 'all' in the {} block is not applicable.", name);
  }
  for (const Value& filter : filters) {
    if (const auto found = filter_obstacle(filter, excludes); !found.empty()) {
      return std::string(found);
    }
  }
  if (std::ranges::none_of(filters, &selects_by_label)) return "";
  if (excludes) return "NamespaceSelector / ObjectSelector in the exclude block is not applicable.";
  return filters.size() > 1 ? "NamespaceSelector / ObjectSelector across multiple resources in the "
                              "match block are not applicable."
                            : "";
}

std::string rule_obstacle(const Value& spec, const Value& rule, const Exceptions& exceptions) {
  for (const Value& overrides : {spec["validationFailureActionOverrides"],
                                 rule.at({"validate", "failureActionOverrides"})}) {
    if (overrides.size() > 1)
      return "multiple validationFailureActionOverrides are not applicable.";
    if (overrides[std::size_t{0}]["namespaces"].size() > 0) {
      return "Namespaces in validationFailureActionOverrides is not applicable.";
    }
  }
  for (const std::string_view block : {"match", "exclude"}) {
    if (std::string found = block_obstacle(rule[block], block); !found.empty()) return found;
  }
  for (const auto& exception : exceptions) {
    const Value& excepted = exception->source()["spec"];
    for (const Value& entry : excepted["exceptions"].items()) {
      if (entry["ruleNames"].size() > 1) {
        return "multiple ruleNames in PolicyException is not applicable.";
      }
    }
    if (!excepted["conditions"].is_null())
      return "Conditions in PolicyException is not applicable.";
    std::string found = block_obstacle(excepted["match"], "PolicyException's match");
    if (!found.empty()) return found;
  }
  return "";
}

// Builds `matchConstraints` in the shape that Kyverno gives them, and notes where they then mean
// something else than the filters.
class ConstraintsBuilder {
 public:
  explicit ConstraintsBuilder(const TranslationInput& input) : input_(input) {}

  Result<> match(const Value& block) {
    const std::vector<Value> filters = filters_in(block);
    for (const Value& filter : filters) {
      const Value& resources = filter["resources"];
      const Value& namespaces = resources["namespaces"];
      if (namespaces != filters.front().at({"resources", "namespaces"}) ||
          (namespaces.size() > 0 && resources.contains("namespaceSelector"))) {
        difference = "namespaces that differ between filters, or beside a namespaceSelector";
      }
      if (resources["kinds"].size() == 0) difference = "a filter without kinds";
      Value operations = resources["operations"];
      // The expressions of most rules are errors for a deletion, which has no object.
      if (operations.size() == 0 && !input_.as_kyverno) {
        operations = Value::array({"CREATE", "UPDATE"});
        is_complete = false;
      }
      KEELSON_CHECK(add_kinds(matched_, resources.with("operations", operations)));
      const bool selects_namespaces =
          namespaces.size() > 0 || resources.contains("namespaceSelector");
      const Value named = Value::map(
          {{"key", "kubernetes.io/metadata.name"}, {"operator", "In"}, {"values", namespaces}});
      selectors_ = Value::map(
          {{"namespaceSelector", namespaces.size() > 0
                                     ? Value::map({{"matchExpressions", Value::array({named})}})
                                     : resources["namespaceSelector"]},
           {"objectSelector", resources["selector"]}});
      // The API server lets a cluster-scoped object through any namespaceSelector.
      if (selects_namespaces && has_cluster_scope_) {
        difference = "namespaces for a cluster-scoped kind";
      }
    }
    return {};
  }

  Result<> exclude(const Value& block) {
    for (const Value& filter : filters_in(block)) {
      const Value& resources = filter["resources"];
      KEELSON_CHECK(add_kinds(excluded_, resources));
      if (resources["kinds"].size() > 0) continue;
      difference = "an exclusion without kinds";
      if (resources["namespaces"].size() == 0) continue;
      excluded_.push_back(
          rule_for(resources.without("name").with("names", resources["namespaces"]), "", "v1")
              .with("resources", Value::array({"namespaces"})));
    }
    return {};
  }

  Value constraints() const {
    return selectors_.with("resourceRules", Value::array(matched_))
        .with("excludeResourceRules", Value::array(excluded_));
  }

  // What makes the constraints cover other requests than the rule does, or nothing.
  std::string_view difference;
  bool is_complete = true;

 private:
  static Value rule_for(const Value& resources, std::string_view group, std::string_view version) {
    const Value& operations = resources["operations"];
    return Value::map(
        {{"apiGroups", Value::array({group})},
         {"apiVersions", Value::array({version})},
         {"resourceNames", names_in(resources)},
         {"operations", operations.size() > 0
                            ? operations
                            : Value::array({"CREATE", "UPDATE", "CONNECT", "DELETE"})}});
  }

  Result<Resource> only_resource(const Interest& kind) const {
    std::vector<Resource> found;
    std::set<std::string> seen;
    for (const ApiResource& entry : input_.api.entries) {
      if (kind.covers(entry.resource, kind.subresource) &&
          seen.insert(entry.resource.qualified_name()).second) {
        found.push_back(entry.resource);
      }
    }
    if (found.size() == 1 && !has_wildcard(kind.subresource)) return found.front();
    return fail("no unique match for kind {}", kind.kind);
  }

  Result<> add_kinds(std::vector<Value>& rules, const Value& resources) {
    for (const Value& text : resources["kinds"].items()) {
      if (text.as_string() == "*") {
        has_cluster_scope_ = true;
        rules.push_back(rule_for(resources, "*", "*").with("resources", Value::array({"*"})));
        continue;
      }
      const Interest kind = parse_kind(text.as_string());
      KEELSON_TRY(const Resource resource, only_resource(kind));
      has_cluster_scope_ |= !resource.namespaced;
      std::set<std::string> plurals = {
          kind.subresource.empty() ? resource.plural : resource.plural + "/" + kind.subresource};
      if (plurals.contains("pods")) plurals.insert("pods/ephemeralcontainers");
      merge(rules, rule_for(resources, resource.group, resource.version), std::move(plurals));
    }
    return {};
  }

  // Kyverno keeps one rule for each group and version, with the names and operations of the first.
  void merge(std::vector<Value>& rules, const Value& rule, std::set<std::string> plurals) {
    auto earlier = std::ranges::find_if(rules, [&](const Value& each) {
      return input_.as_kyverno ? each["apiGroups"] == rule["apiGroups"] &&
                                     each["apiVersions"] == rule["apiVersions"]
                               : each.without("resources") == rule;
    });
    if (earlier == rules.end()) earlier = rules.insert(earlier, rule);
    if (earlier->without("resources") != rule) is_complete = false;
    for (const Value& plural : (*earlier)["resources"].items()) plurals.emplace(plural.as_string());
    *earlier = earlier->with("resources",
                             Value::array(std::vector<Value>(plurals.begin(), plurals.end())));
  }

  const TranslationInput& input_;
  std::vector<Value> matched_;
  std::vector<Value> excluded_;
  Value selectors_;
  bool has_cluster_scope_ = false;
};

// What the rule has that Kyverno leaves out of its translation, or nothing.
std::string_view left_out_of(const Value& spec, const Value& rule) {
  if (rule["preconditions"].size() > 0) return "preconditions";
  if (spec.at({"webhookConfiguration", "matchConditions"}).size() > 0) {
    return "webhookConfiguration.matchConditions";
  }
  const bool overrides = spec["validationFailureActionOverrides"].size() > 0 ||
                         rule.at({"validate", "failureActionOverrides"}).size() > 0;
  return overrides ? "an override of the failure action" : "";
}

}  // namespace

Translation declined(const Policy& policy, std::string_view why) {
  return {.refusal = fmt::format("skip generating {}: {}", admission_kind_of(policy.kind), why)};
}

Translation translate_cluster_policy(const Policy& policy, const TranslationInput& input) {
  const Value& spec = policy.source["spec"];
  if (spec["rules"].size() == 0) return declined(policy, "no rules found.");
  if (spec["rules"].size() > 1) return declined(policy, "multiple rules are not applicable.");
  const Value& rule = spec["rules"][std::size_t{0}];
  const Value& cel = rule.at({"validate", "cel"});
  if (cel.size() == 0) {
    return {.refusal = "skip generating ValidatingAdmissionPolicy for non CEL rules."};
  }
  if (!cel["generate"].as_bool()) {
    return declined(policy, "validate.cel.generate is not set to true.");
  }
  if (const std::string found = rule_obstacle(spec, rule, input.exceptions); !found.empty()) {
    return declined(policy, found);
  }

  ConstraintsBuilder builder(input);
  Result<> built = builder.match(rule["match"]);
  if (built) built = builder.exclude(rule["exclude"]);
  for (const auto& exception : input.exceptions) {
    if (built) built = builder.exclude(exception->source().at({"spec", "match"}));
  }
  if (!built) return declined(policy, built.error().message() + ".");
  const std::string_view difference =
      builder.difference.empty() ? left_out_of(spec, rule) : builder.difference;
  if (!difference.empty() && !input.as_kyverno) {
    return declined(policy, fmt::format("it has no way to express {}.", difference));
  }

  const Value& own_action = rule.at({"validate", "failureAction"});
  const Value& action = own_action.is_null() ? spec["validationFailureAction"] : own_action;
  const bool enforces = equal_ignoring_case(action.as_string(), "Enforce");
  return {.spec = Value::map({{"matchConstraints", builder.constraints()},
                              {"matchConditions", rule["celPreconditions"]},
                              {"paramKind", cel["paramKind"]},
                              {"variables", cel["variables"]},
                              {"validations", cel["expressions"]},
                              {"auditAnnotations", cel["auditAnnotations"]}}),
          .binding_spec =
              Value::map({{"paramRef", cel["paramRef"]},
                          {"validationActions",
                           enforces ? Value::array({"Deny"}) : Value::array({"Audit", "Warn"})}}),
          // The rules that autogen derived are not translated.
          .is_complete = builder.is_complete && difference.empty() && policy.rules.size() == 1};
}

}  // namespace keelson::policy::serve
