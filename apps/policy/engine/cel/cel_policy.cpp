#include "apps/policy/engine/cel/cel_policy.h"

#include <algorithm>
#include <array>

#include "apps/policy/engine/cel/cel_rule.h"
#include "apps/policy/engine/cel/cel_shapes.h"
#include "apps/policy/engine/cel/type_check.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

// Controllers that have their Pod template in one place.
struct ControllerFamily {
  std::string_view path;
  std::vector<std::pair<std::string_view, std::string_view>> groups_and_plurals;
};

bool has_requirements(const Value& selector) {
  return selector["matchLabels"].size() + selector["matchExpressions"].size() > 0;
}

// Autogen applies only to a policy that matches Pods and nothing else.
bool is_only_about_pods(const Value& constraints) {
  const Value& rules = constraints["resourceRules"];
  const Value& rule = rules[std::size_t{0}];
  return !has_requirements(constraints["objectSelector"]) &&
         constraints["excludeResourceRules"].size() == 0 && rules.size() == 1 &&
         rule["resourceNames"].size() == 0 && rule["apiGroups"] == Value::array({""}) &&
         rule["apiVersions"] == Value::array({"v1"}) && rule["resources"] == Value::array({"pods"});
}

// The policy's one resource rule, for each of the controllers that it wants.
std::vector<Value> controller_rules(const Value& spec, const ControllerFamily& family) {
  const Value& wanted = spec.at({"autogen", "podControllers", "controllers"});
  const Value& for_pods = spec.at({"matchConstraints", "resourceRules"})[std::size_t{0}];
  std::vector<Value> rules;
  for (const auto& [group, plural] : family.groups_and_plurals) {
    if (!wanted.is_null() && std::ranges::count(wanted.items(), Value(plural)) == 0) continue;
    rules.push_back(for_pods.with("apiGroups", Value::array({group}))
                        .with("resources", Value::array({plural})));
  }
  return rules;
}

// Rewrites expressions to read these fields of `object` and `oldObject` from the Pod template.
Value read_from_template(const Value& document, std::string_view path,
                         std::initializer_list<std::string_view> fields) {
  return rewrite_texts(document, [&](std::string_view text) {
    std::string shifted(text);
    if (!text.contains("bject.")) return shifted;
    for (const std::string_view object : {"object", "oldObject"}) {
      for (const std::string_view field : fields) {
        shifted = replace_all(shifted, fmt::format("{}.{}", object, field),
                              fmt::format("{}.{}.{}", object, path, field));
      }
      // A Pod template has no namespace, so that is still read from the controller itself.
      shifted = replace_all(shifted, fmt::format("{}.{}.metadata.namespace", object, path),
                            fmt::format("{}.metadata.namespace", object));
    }
    return shifted;
  });
}

// As in Kyverno, JSON patches and variables stay as they are.
Value mutating_spec_for(Value spec, std::string_view path) {
  const auto shift = [&](const Value& part) {
    return read_from_template(part, path, {"spec", "metadata.labels", "metadata.annotations"});
  };
  std::vector<Value> mutations;
  for (const Value& one : spec["mutations"].items()) {
    mutations.push_back(one["patchType"].as_string() == "JSONPatch" ? one : shift(one));
  }
  return spec.with("mutations", Value::take_array(mutations))
      .with("matchConditions", shift(spec["matchConditions"]));
}

Result<> add_rule(Policy& policy, CompiledCelRule rule) {
  if (!rule) return rule.error();
  policy.rules.push_back(*std::move(rule));
  return {};
}

Result<> add_validating_rules(Policy& policy, const Field& spec) {
  if (!policy.kind.contains("Image")) return add_rule(policy, compile_validating_rule(spec));
  KEELSON_CHECK(add_rule(policy, compile_image_validating_rule(spec, RuleType::validate)));
  if (policy.takes_payloads ||
      !spec.value().at({"validationConfigurations", "mutateDigest"}).as_bool(true)) {
    return {};
  }
  return add_rule(policy, compile_image_validating_rule(spec, RuleType::verify_images));
}

Result<> add_autogen_rules(Policy& policy, const Value& spec, RuleType type, bool kyverno_compat) {
  if (policy.takes_payloads || !is_only_about_pods(spec["matchConstraints"])) return {};
  const std::array<ControllerFamily, 2> families = {{
      {"spec.template",
       {{"apps", "daemonsets"},
        {"apps", "deployments"},
        {"apps", "replicasets"},
        {"apps", "statefulsets"},
        {"batch", "jobs"}}},
      {"spec.jobTemplate.spec.template", {{"batch", "cronjobs"}}},
  }};
  for (const ControllerFamily& family : families) {
    const std::vector<Value> rules = controller_rules(spec, family);
    if (rules.empty()) continue;
    // Extending such a policy on an upgrade of keelson would roll out or refuse Deployments.
    // No release has run an ImageValidatingPolicy without it.
    if (!kyverno_compat && !policy.kind.contains("Image") &&
        has_requirements(spec.at({"matchConstraints", "namespaceSelector"}))) {
      policy.warnings.emplace_back(
          "spec.matchConstraints.namespaceSelector: turns autogen off, unless --kyverno-compat is "
          "set");
      break;
    }
    const Value widened = spec.with({"matchConstraints", "resourceRules"}, Value::array(rules));
    if (type == RuleType::mutate) {
      const Field shifted(mutating_spec_for(widened, family.path), "spec");
      KEELSON_CHECK(add_rule(policy, compile_mutating_rule(shifted, family.path)));
    } else {
      const Field shifted(read_from_template(widened, family.path, {"spec", "metadata"}), "spec");
      KEELSON_CHECK(add_validating_rules(policy, shifted));
    }
  }
  return {};
}

Result<> add_mutating_rules(Policy& policy, const Field& spec, bool kyverno_compat) {
  const Value& targets = spec.value()["targetMatchConstraints"];
  const bool has_targets =
      targets["resourceRules"].size() > 0 || !targets["expression"].as_string().empty();
  const bool mutates_existing =
      spec.value().at({"evaluation", "mutateExisting", "enabled"}).as_bool();
  if (has_targets && !mutates_existing) {
    policy.warnings.push_back(spec["targetMatchConstraints"].fault(
        "has no effect in Kyverno, or with --kyverno-compat, unless "
        "evaluation.mutateExisting.enabled is true"));
  }
  if (has_targets || mutates_existing) {
    KEELSON_CHECK(add_rule(policy, compile_mutating_existing_rule(spec)));
  }
  if (has_targets) return {};
  KEELSON_CHECK(add_rule(policy, compile_mutating_rule(spec, {})));
  return add_autogen_rules(policy, spec.value(), RuleType::mutate, kyverno_compat);
}

Result<> add_rules(Policy& policy, std::string_view kind, const Field& spec, bool kyverno_compat) {
  if (kind == "MutatingPolicy") return add_mutating_rules(policy, spec, kyverno_compat);
  if (kind == "GeneratingPolicy") return add_rule(policy, compile_generating_rule(spec));
  if (kind == "DeletingPolicy") {
    policy.admission = policy.background = false;
    policy.takes_payloads = spec["matchConstraints"]["resourceRules"].value().size() == 0;
    return add_rule(policy, compile_deleting_rule(spec));
  }
  policy.emits_warnings = has_action(spec.value(), "Warn");
  KEELSON_CHECK(add_validating_rules(policy, spec));
  return add_autogen_rules(policy, spec.value(), RuleType::validate, kyverno_compat);
}

// A resource rule that lacks one of its lists matches nothing. Kyverno accepts it all the same.
Result<> check_resource_rules(Policy& policy, const Field& constraints, bool deletes) {
  for (const std::string_view key : {"resourceRules", "excludeResourceRules"}) {
    for (const Field& rule : constraints[key].items()) {
      for (const std::string_view list : {"apiGroups", "apiVersions", "resources", "operations"}) {
        if (rule[list].value().size() > 0 || (deletes && list == "operations")) continue;
        Error fault = rule.fault(fmt::format("has no {}, so it matches nothing", list));
        // An exclusion that matches nothing would let the policy delete what it was meant to keep,
        // so it is refused.
        if (deletes && key == "excludeResourceRules") return fault;
        policy.warnings.push_back(std::move(fault));
      }
    }
  }
  return {};
}

void read_cel_settings(Policy& policy, const Value& spec) {
  const Value& evaluation = spec["evaluation"];
  policy.takes_payloads = evaluation["mode"].as_string() == "JSON";
  policy.admission = evaluation["admission"]["enabled"].as_bool(true) && !policy.takes_payloads;
  policy.background = evaluation["background"]["enabled"].as_bool(true) && !policy.takes_payloads;
  policy.ignores_errors = spec["failurePolicy"].as_string() == "Ignore";
  policy.uses_server_side_apply =
      evaluation["useServerSideApply"].as_bool(spec["useServerSideApply"].as_bool());
  policy.webhook_timeout_seconds = spec["webhookConfiguration"]["timeoutSeconds"].as_integer();
}

}  // namespace

Result<std::shared_ptr<const Policy>> compile_cel_policy(const Value& document,
                                                         bool kyverno_compat) {
  constexpr std::string_view kNamespaced = "Namespaced";
  const Field root(document);
  std::string_view kind = document["kind"].as_string();
  const bool namespaced = kind.starts_with(kNamespaced);
  if (namespaced) kind.remove_prefix(kNamespaced.size());
  if (kind != "ValidatingPolicy" && kind != "MutatingPolicy" && kind != "GeneratingPolicy" &&
      kind != "DeletingPolicy" && kind != "ImageValidatingPolicy") {
    return root["kind"].fault(root["kind"].text() + " is not supported", kUnsupported);
  }
  KEELSON_CHECK(check_shape(root, kind, cel_shapes()));
  KEELSON_TRY(std::shared_ptr<Policy> policy, policy_of(document, namespaced));
  read_cel_settings(*policy, document["spec"]);
  KEELSON_CHECK(add_rules(*policy, kind, root["spec"], kyverno_compat));
  if (!policy->takes_payloads) {
    KEELSON_CHECK(
        check_resource_rules(*policy, root["spec"]["matchConstraints"], kind == "DeletingPolicy"));
  }
  warn_of_type_errors(*policy);
  return policy;
}

}  // namespace keelson::policy
