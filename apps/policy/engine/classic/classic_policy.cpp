#include "apps/policy/engine/classic/classic_policy.h"

#include <set>

#include "keelson/base/text.h"

#include "apps/policy/engine/cel/type_check.h"
#include "apps/policy/engine/classic/autogen.h"
#include "apps/policy/engine/classic/classic_rule.h"
#include "apps/policy/engine/classic/shapes.h"
#include "apps/policy/engine/image_outcomes.h"

namespace keelson::policy {
namespace {

CompiledRule compile_rule(const Field& rule, const Field& spec, std::string origin,
                          const ClassicRule::Frame::PolicyConditions& conditions, RuleType pass) {
  // Old releases of Kyverno stored every rule with `generate: {clone: {}}`.
  const auto has = [&](std::string_view type) {
    const Value& body = rule.value()[type];
    if (body.is_array()) return body.size() > 0 ? 1 : 0;
    return body.without("clone").without("cloneList").size() > 0 ? 1 : 0;
  };
  if (has("validate") + has("mutate") + has("generate") + has("verifyImages") != 1) {
    return rule.fault("needs exactly one of validate, mutate, generate and verifyImages");
  }
  KEELSON_TRY(ClassicRule::Frame frame, ClassicRule::Frame::compile(rule, spec, std::move(origin)));
  frame.conditions = conditions;
  if (rule["validate"]["manifests"]) return compile_manifest_rule(std::move(frame), rule, spec);
  if (rule["validate"]["cel"]) return compile_cel_rule(std::move(frame), rule, spec);
  if (rule.value()["celPreconditions"].size() > 0) {
    return rule["celPreconditions"].fault("can only be used with validate.cel");
  }
  if (has("validate") != 0) return compile_validate_rule(std::move(frame), rule, spec);
  if (has("mutate") != 0) return compile_mutate_rule(std::move(frame), rule, spec);
  if (has("generate") != 0) return compile_generate_rule(std::move(frame), rule, spec);
  frame.traits.type = pass;
  return compile_image_rule(std::move(frame), rule, spec);
}

// A verifyImages rule may have two passes.
Result<> add_passes(std::vector<std::unique_ptr<const Rule>>& rules, const Field& rule,
                    const Field& spec, const std::string& origin,
                    const ClassicRule::Frame::PolicyConditions& conditions) {
  for (const RuleType pass : {RuleType::verify_images, RuleType::validate}) {
    KEELSON_TRY(auto compiled, compile_rule(rule, spec, origin, conditions, pass));
    rules.push_back(std::move(compiled));
    if (!has_second_pass(rule.value())) break;
  }
  return {};
}

Result<> compile_rules(Policy& policy, const Field& spec) {
  const bool autogen = has_autogen(policy.source);
  std::vector<std::unique_ptr<const Rule>> derived;
  std::set<std::string> names;
  KEELSON_TRY(const auto conditions, ClassicRule::Frame::compile_conditions(spec));
  if (autogen)
    std::ranges::copy(autogen_warnings(policy.source), std::back_inserter(policy.warnings));
  for (const Field& rule : spec["rules"].items()) {
    const std::string name = rule["name"].text();
    if (!names.insert(name).second) return rule["name"].fault("two rules are named " + quote(name));
    if (const Value& validate = rule.value()["validate"]; validate.contains("assert")) {
      for (const std::string_view check :
           {"pattern", "anyPattern", "deny", "foreach", "podSecurity", "cel"}) {
        if (!validate.contains(check)) continue;
        policy.warnings.push_back(
            rule["validate"]["assert"].fault(fmt::format("has no effect beside {}", check)));
      }
    }
    KEELSON_CHECK(add_passes(policy.rules, rule, spec, name, conditions));
    if (!autogen) continue;
    for (const Value& variant : autogen_rules(policy.source, rule.value())) {
      KEELSON_CHECK(rule.blame(add_passes(derived, Field(variant), spec, name, conditions)));
    }
  }
  // Old releases of Kyverno wrote autogen's rules into the policy.
  std::erase_if(policy.rules, [&](const auto& rule) {
    return !derived.empty() && rule->name().starts_with("autogen-");
  });
  std::ranges::move(derived, std::back_inserter(policy.rules));
  return {};
}

void read_settings(Policy& policy, const Value& spec) {
  const Value& webhook = spec["webhookConfiguration"];
  const Value& on_failure = (webhook.contains("failurePolicy") ? webhook : spec)["failurePolicy"];
  policy.admission = spec["admission"].as_bool(true);
  policy.background = spec["background"].as_bool(true);
  policy.ignores_errors = on_failure.as_string() == "Ignore";
  policy.stops_at_first_rule = spec["applyRules"].as_string() == "One";
  policy.emits_warnings = spec["emitWarning"].as_bool();
  policy.uses_server_side_apply = spec["useServerSideApply"].as_bool();
  policy.webhook_timeout_seconds =
      webhook["timeoutSeconds"].as_integer(spec["webhookTimeoutSeconds"].as_integer());
}

}  // namespace

Result<std::shared_ptr<const Policy>> compile_classic_policy(const Value& document) {
  const Field root(document);
  KEELSON_TRY(auto policy, policy_of(document, root["kind"].text() == "Policy"));
  KEELSON_CHECK(check_shape(root, "policy", classic_shapes(), &policy->warnings));
  read_settings(*policy, document["spec"]);
  if (!policy->admission && !policy->background) {
    return root["spec"].fault("admission and background cannot both be false");
  }
  KEELSON_CHECK(compile_rules(*policy, root["spec"]));
  warn_of_type_errors(*policy);
  return policy;
}

}  // namespace keelson::policy
