#include "apps/policy/engine/cel/cel_shapes.h"
#include "apps/policy/engine/cel/parameters.h"
#include "apps/policy/engine/cel/validations.h"
#include "apps/policy/engine/classic/classic_rule.h"
#include "apps/policy/engine/validate/failure_action.h"

namespace keelson::policy {
namespace {

// A classic rule with validate.cel. As in Kyverno, an expression's error is a failure.
class ClassicCelRule : public ClassicRule {
 public:
  struct Parts {
    FailureAction action;
    Parameters parameters;
    NamedPrograms variables;
    NamedPrograms preconditions;
    Validations validations;
  };

  ClassicCelRule(Frame frame, Parts parts)
      : ClassicRule(std::move(frame)), parts_(std::move(parts)) {}

  bool enforces(Evaluation& evaluation) const override {
    return parts_.action.enforces(evaluation);
  }

 private:
  void apply(Variables& variables, Excepted /*excepted*/) const override {
    report(variables, examine(variables.evaluation()));
  }

  Outcome examine(Evaluation& evaluation) const {
    const auto found = parts_.parameters.find(evaluation);
    if (!found) return Outcome::of(found.error().within("error in parameterized resource"));
    CelScope scope(evaluation, Dialect::kubernetes, parts_.variables);
    bool checked = found->empty();
    for (const Value& params : *found) {
      scope.set_params(params);
      const Result<bool> holds = scope.all_hold(parts_.preconditions);
      if (!holds) return {Status::fail, holds.error().message()};
      if (!*holds) continue;
      checked = true;
      if (auto violation = parts_.validations.check(scope)) {
        return {Status::fail, std::move(violation->message)};
      }
    }
    if (!checked) return {Status::skip, "cel preconditions not met"};
    return {Status::pass, fmt::format("Validation rule '{}' passed.", name())};
  }

  Parts parts_;
};

}  // namespace

CompiledRule compile_cel_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec) {
  const Field validate = rule["validate"];
  const Field body = validate["cel"];
  KEELSON_CHECK(check_shape(body, "classic", cel_shapes()));
  KEELSON_CHECK(check_shape(rule["celPreconditions"], "[named]", cel_shapes()));
  CelCompiler compiler(Dialect::kubernetes, RuleType::validate);
  ClassicCelRule::Parts parts;
  KEELSON_TRY(parts.action, FailureAction::compile(validate, spec));
  KEELSON_TRY(parts.parameters, Parameters::compile(body["paramKind"], body["paramRef"], Value()));
  KEELSON_TRY(parts.variables, compiler.declare_variables(body["variables"]));
  KEELSON_TRY(parts.preconditions, compiler.compile_conditions(rule["celPreconditions"]));
  KEELSON_TRY(parts.validations,
              Validations::compile(compiler, body["expressions"], body["auditAnnotations"],
                                   validate["message"].text()));
  frame.traits.type = RuleType::validate;
  frame.traits.may_enforce = parts.action.may_enforce();
  return std::make_unique<const ClassicCelRule>(std::move(frame), std::move(parts));
}

}  // namespace keelson::policy
