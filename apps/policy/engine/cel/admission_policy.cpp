#include <algorithm>

#include "apps/policy/engine/cel/cel_policy.h"
#include "apps/policy/engine/cel/cel_rule.h"
#include "apps/policy/engine/cel/cel_shapes.h"
#include "apps/policy/engine/cel/mutations.h"
#include "apps/policy/engine/cel/parameters.h"
#include "apps/policy/engine/cel/type_check.h"
#include "apps/policy/engine/cel/validations.h"

namespace keelson::policy {
namespace {

struct PolicyBinding {
  static Result<PolicyBinding> compile(const Field& binding, const Field& policy) {
    PolicyBinding compiled{.denies = has_action(binding.value(), "Deny")};
    KEELSON_TRY(compiled.match, ResourceMatch::compile(binding["matchResources"]));
    KEELSON_TRY(compiled.parameters,
                Parameters::compile(policy["paramKind"], binding["paramRef"], policy.value()));
    return compiled;
  }

  std::string name;
  bool denies = false;
  ResourceMatch match;
  Parameters parameters;
};

// One of Kubernetes' own policies. Its result is the worst of its bindings and their parameters.
class AdmissionRule : public Rule {
 public:
  struct Parts {
    CelRule::Frame frame;
    std::vector<PolicyBinding> bindings;
    Validations validations;
    Mutations mutations;
  };

  explicit AdmissionRule(Parts parts) : Rule(parts.frame.traits), parts_(std::move(parts)) {}

  void evaluate(Evaluation& evaluation) const override {
    if (!parts_.frame.match.matches(evaluation)) return;
    CelScope scope(evaluation, Dialect::kubernetes, parts_.frame.variables);
    std::optional<RuleResult> worst;
    for (const PolicyBinding& binding : parts_.bindings) {
      if (!binding.name.empty()) evaluation.explain("  binding {}", binding.name);
      if (!binding.match.matches(evaluation)) continue;
      RuleResult result = run_binding(binding, scope);
      result.enforced = binding.denies && gravity(result) > 1;
      if (!binding.name.empty())
        result.properties = result.properties.with("binding", binding.name);
      if (!worst || gravity(result) > gravity(*worst)) worst = std::move(result);
    }
    if (!worst) return;
    worst->rule = this;
    if (worst->status == Status::pass) evaluation.set_object(scope.object());
    evaluation.report({}, {}) = *std::move(worst);
  }

 private:
  static int gravity(const RuleResult& result) {
    if (result.status == Status::skip) return 0;
    if (result.status == Status::pass) return 1;
    return result.enforced ? 3 : 2;
  }

  RuleResult run_binding(const PolicyBinding& binding, CelScope& scope) const {
    const auto found = binding.parameters.find(scope.evaluation());
    if (!found) return {.status = Status::error, .message = found.error().message()};
    RuleResult worst{.status = Status::skip, .message = "match conditions aren't met"};
    for (const Value& params : *found) {
      scope.set_params(params);
      Result<RuleResult> result = run_once(scope);
      if (!result) return {.status = Status::error, .message = result.error().message()};
      if (gravity(*result) > gravity(worst)) worst = *std::move(result);
    }
    return worst;
  }

  Result<RuleResult> run_once(CelScope& scope) const {
    const Result<bool> holds = scope.all_hold(parts_.frame.conditions);
    if (!holds && !scope.evaluation().policy().ignores_errors) return holds.error();
    if (!holds.value_or(false)) return RuleResult{.status = Status::skip};
    if (!scope.object().is_null()) KEELSON_CHECK(parts_.mutations.apply(scope));
    const std::optional<Validations::Violation> violation = parts_.validations.check(scope);
    if (!violation) return RuleResult();
    return RuleResult{.status = violation->is_error ? Status::error : Status::fail,
                      .message = violation->message,
                      .properties = violation->properties};
  }

  Parts parts_;
};

Result<std::vector<PolicyBinding>> bindings_of(const Policy& policy, std::span<const Value> all) {
  std::vector<PolicyBinding> bindings;
  for (const Value& document : all) {
    const Field root(document);
    if (root["kind"].text() != policy.kind + "Binding") continue;
    if (root["spec"]["policyName"].text() != policy.name) continue;
    const std::string name = root["metadata"]["name"].text();
    auto binding = PolicyBinding::compile(root["spec"], Field(policy.source["spec"]));
    if (!binding) return binding.error().within("binding " + name);
    binding->name = name;
    bindings.push_back(*std::move(binding));
  }
  if (bindings.empty()) bindings.push_back({.denies = true});
  return bindings;
}

}  // namespace

bool is_binding(const Value& document) {
  return document["kind"].as_string().ends_with("AdmissionPolicyBinding") &&
         document["apiVersion"].as_string().starts_with("admissionregistration.k8s.io/");
}

Result<> check_binding(const Value& document) {
  return check_shape(Field(document), "binding", cel_shapes());
}

Result<std::shared_ptr<const Policy>> compile_admission_policy(const Value& document,
                                                               std::span<const Value> bindings) {
  const Field root(document);
  const Field spec = root["spec"];
  const bool mutates = root["kind"].text() == "MutatingAdmissionPolicy";
  const RuleType type = mutates ? RuleType::mutate : RuleType::validate;
  KEELSON_CHECK(check_shape(root, mutates ? "MutatingAdmissionPolicy" : "ValidatingAdmissionPolicy",
                            cel_shapes()));
  KEELSON_TRY(std::shared_ptr<Policy> policy, policy_of(document, false));
  policy->ignores_errors = spec["failurePolicy"].text() == "Ignore";
  CelCompiler compiler(Dialect::kubernetes, type);
  AdmissionRule::Parts parts;
  KEELSON_TRY(parts.frame, CelRule::Frame::compile(compiler, spec, type));
  KEELSON_TRY(parts.bindings, bindings_of(*policy, bindings));
  KEELSON_TRY(parts.validations,
              Validations::compile(compiler, spec["validations"], spec["auditAnnotations"]));
  KEELSON_TRY(parts.mutations, Mutations::compile(compiler, spec["mutations"]));
  parts.frame.traits.may_enforce =
      !mutates && std::ranges::any_of(parts.bindings, &PolicyBinding::denies);
  policy->rules.push_back(std::make_unique<const AdmissionRule>(std::move(parts)));
  warn_of_type_errors(*policy);
  return policy;
}

}  // namespace keelson::policy
