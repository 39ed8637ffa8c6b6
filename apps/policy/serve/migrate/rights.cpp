// The rights of Kyverno's accounts, as the chart's values. They give keelson nothing that Kyverno
// could not do in some way, since whoever writes a policy decides what it needs.

#include <algorithm>
#include <array>

#include "apps/policy/serve/migrate/assessment.h"

namespace keelson::policy::serve {
namespace {

// Kyverno uses these for its own running, and the chart grants keelson what it needs of them.
constexpr auto kOwnGroups = std::to_array<std::string_view>(
    {"admissionregistration.k8s.io", "apiextensions.k8s.io", "authentication.k8s.io",
     "authorization.k8s.io", "coordination.k8s.io", "events.k8s.io", "kyverno.io", "openreports.io",
     "policies.kyverno.io", "reports.kyverno.io", "wgpolicyk8s.io"});

bool names_or_stars(const Value& list, std::string_view name) {
  return std::ranges::any_of(
      list.items(), [&](const Value& item) { return item == "*" || item.as_string() == name; });
}

bool any_rule_grants(const std::vector<Value>& rules, const Right& right, std::string_view verb) {
  return std::ranges::any_of(rules, [&](const Value& rule) {
    return names_or_stars(rule["apiGroups"], right.group) &&
           names_or_stars(rule["resources"], right.resource) &&
           names_or_stars(rule["verbs"], verb) &&
           (rule["resourceNames"].size() == 0 ||
            std::ranges::count(rule["resourceNames"].items(), Value(right.name)) > 0);
  });
}

// keelson patches where Kyverno updates, and watches what Kyverno gets.
bool had_the_like(const std::vector<Value>& rules, const Right& right) {
  const bool watches = right.verb == "list" || right.verb == "watch";
  return any_rule_grants(rules, right, right.verb) ||
         (right.verb == "patch" && any_rule_grants(rules, right, "update")) ||
         (watches && any_rule_grants(rules, right, "get"));
}

std::optional<Value> carried_over(const Value& rule) {
  std::vector<Value> groups;
  std::ranges::copy_if(
      rule["apiGroups"].items(), std::back_inserter(groups),
      [](const Value& group) { return std::ranges::count(kOwnGroups, group.as_string()) == 0; });
  if (groups.empty() || rule["resources"] == Value::array({"events"})) return std::nullopt;
  const Value& verbs = rule["verbs"];
  const bool needs_patch = names_or_stars(verbs, "update") && !names_or_stars(verbs, "patch");
  return rule.with("apiGroups", Value::take_array(groups))
      .with("verbs", needs_patch ? verbs.appended("patch") : verbs);
}

bool binds_kyverno(const Object& binding, const Installation& installation) {
  return std::ranges::any_of(binding["subjects"].items(), [&](const Value& subject) {
    const std::string_view ns =
        subject.contains("namespace") ? subject["namespace"].as_string() : binding.ns();
    return subject["kind"] == "ServiceAccount" && ns == installation.ns &&
           std::ranges::any_of(installation.deployments, [&](const Object& deployment) {
             return deployment.at({"spec", "template", "spec", "serviceAccountName"}) ==
                    subject["name"];
           });
  });
}

struct Rules {
  // All that Kyverno may do in the whole cluster.
  std::vector<Value> kyvernos;
  // Of the role `view`, which the chart binds too, and of the values.
  std::vector<Value> view;
  std::vector<Value> extra;
};

Rules rules_of_kyverno(const Installation& installation, Assessment& assessment) {
  Rules rules;
  for (const Object& binding : installation.bindings) {
    if (!binds_kyverno(binding, installation) || binding.ns() == installation.ns) continue;
    if (!binding.ns().empty()) {
      assessment.differences.push_back(fmt::format(
          "the RoleBinding {} gives Kyverno rights: add the ServiceAccount keelson-policy to it",
          binding.key().text()));
      continue;
    }
    const auto role = std::ranges::find(installation.cluster_roles,
                                        binding.at({"roleRef", "name"}).as_string(), &Object::name);
    if (role == installation.cluster_roles.end()) continue;
    for (const Value& rule : (*role)["rules"].items()) {
      rules.kyvernos.push_back(rule);
      const std::optional<Value> kept = carried_over(rule);
      std::vector<Value>& into = role->name() == "view" ? rules.view : rules.extra;
      if (kept && std::ranges::count(into, *kept) == 0) into.push_back(*kept);
    }
  }
  return rules;
}

}  // namespace

void assess_rights(const Installation& installation, Assessment& assessment) {
  if (installation.deployments.empty()) return;
  Rules rules = rules_of_kyverno(installation, assessment);
  // By group and resource.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> added;
  for (const Assessment::Runnable& policy : assessment.policies) {
    std::vector<Need> ungranted;
    for (const Need& need : policy.needs) {
      const Right& right = need.right;
      if (need.purpose == Need::Purpose::kyverno_condition || right.group.ends_with("kyverno.io") ||
          any_rule_grants(rules.view, right, right.verb) ||
          any_rule_grants(rules.extra, right, right.verb)) {
        continue;
      }
      if (had_the_like(rules.kyvernos,
                       {.group = right.group, .resource = right.resource, .verb = right.verb})) {
        added[{right.group, right.resource}].insert(right.verb);
      } else {
        ungranted.push_back(need);
      }
    }
    if (const std::string text = describe_needs(ungranted, Need::Purpose::rules); !text.empty()) {
      assessment.differences.push_back(
          fmt::format("{} needs rights that Kyverno does not have in the whole cluster, so the "
                      "values leave them out: {}",
                      policy.name, text));
    }
  }
  for (const auto& [what, verbs] : added) {
    rules.extra.push_back(
        Value::map({{"apiGroups", Value::array({what.first})},
                    {"resources", Value::array({what.second})},
                    {"verbs", Value::array(std::vector<Value>(verbs.begin(), verbs.end()))}}));
  }
  if (!rules.extra.empty())
    assessment.values = assessment.values.with("extraRules", Value::take_array(rules.extra));
  if (const auto release = installation.deployments.front().label("app.kubernetes.io/part-of");
      release && release != "kyverno") {
    assessment.values = assessment.values.with("kyvernoPartOf", *release);
  }
}

}  // namespace keelson::policy::serve
