#include "apps/policy/engine/cel/cel_rule.h"

#include <algorithm>

#include "keelson/base/schedule.h"

#include "apps/policy/engine/cel/cel_exception.h"
#include "apps/policy/engine/cel/cel_policy.h"
#include "apps/policy/engine/cel/validations.h"
#include "apps/policy/engine/image_outcomes.h"

namespace keelson::policy {
namespace {

class ValidatingRule : public CelRule {
 public:
  ValidatingRule(Frame frame, Validations validations)
      : CelRule(std::move(frame)), validations_(std::move(validations)) {}

 private:
  Result<> apply(CelScope& scope) const override {
    std::optional<Validations::Violation> violation = validations_.check(scope);
    if (!violation) {
      scope.evaluation().report(Status::pass, "success").properties =
          validations_.annotations(scope);
      return {};
    }
    if (violation->is_error) return Error(std::move(violation->message));
    RuleResult& result = scope.evaluation().report(Status::fail, std::move(violation->message));
    result.enforced = traits().may_enforce;
    result.properties =
        violation->properties.with("cel.validationIndex", std::to_string(violation->index));
    return {};
  }

  Validations validations_;
};

class DeletingRule : public CelRule {
 public:
  using CelRule::CelRule;

 private:
  Result<> apply(CelScope& scope) const override {
    scope.evaluation().report(Status::pass, "resource matched");
    return {};
  }
};

}  // namespace

bool has_action(const Value& spec, std::string_view action) {
  const Value& actions = spec["validationActions"];
  if (actions.size() == 0) return action == "Deny";
  return std::ranges::count(actions.items(), Value(action)) > 0;
}

Result<CelRule::Frame> CelRule::Frame::compile(CelCompiler& compiler, const Field& spec,
                                               RuleType type) {
  using enum ResourceMatch::Operations;
  const bool deletes = type == RuleType::remove;
  const Field constraints = spec["matchConstraints"];
  const Value& evaluation = spec.value()["evaluation"];
  if (constraints["resourceRules"].value().size() == 0 && !deletes &&
      evaluation["mode"].as_string() != "JSON") {
    return constraints.fault(kNeedsResourceRule);
  }
  Frame frame;
  KEELSON_TRY(frame.match, ResourceMatch::compile(constraints, deletes ? ignored : count));
  KEELSON_TRY(frame.variables, compiler.declare_variables(spec["variables"]));
  KEELSON_TRY(frame.conditions,
              compiler.compile_conditions(spec[deletes ? "conditions" : "matchConditions"]));
  frame.traits = {
      .type = type,
      .source = spec.value(),
      .reads_requester = reads_user_info(spec.value()),
      .skips_background_requests = evaluation["skipBackgroundRequests"].as_bool(true),
  };
  if (evaluation["mode"].as_string() != "JSON") frame.traits.interests = frame.match.interests();
  return frame;
}

void CelRule::evaluate(Evaluation& evaluation) const {
  const bool is_payload =
      evaluation.policy().takes_payloads ||
      (type() == RuleType::remove && evaluation.request().resource.kind.empty());
  if (!is_payload && !frame_.match.matches(evaluation)) {
    if (type() == RuleType::remove) evaluation.report(Status::fail, "resource did not match");
    return;
  }
  CelScope scope(evaluation, Dialect::kyverno, frame_.variables);
  if (const Result<> done = enter(scope); !done) {
    evaluation.report(Status::error, done.error().message()).enforced = traits().may_enforce;
  }
}

Result<> CelRule::enter(CelScope& scope) const {
  Evaluation& evaluation = scope.evaluation();
  KEELSON_TRY(const bool spared, CelException::exempt(scope));
  if (spared) return {};
  const Result<bool> holds = scope.all_hold(frame_.conditions);
  if (!holds && !evaluation.policy().ignores_errors) return holds.error();
  if (holds.value_or(false)) return apply(scope);
  if (type() == RuleType::remove) {
    evaluation.report(Status::fail, "resource did not match");
  } else if (!is_about_images(*this)) {
    evaluation.report(Status::skip, "skip");
  }
  return {};
}

CompiledCelRule compile_validating_rule(const Field& spec) {
  CelCompiler compiler(Dialect::kyverno, RuleType::validate);
  KEELSON_TRY(auto frame, CelRule::Frame::compile(compiler, spec, RuleType::validate));
  KEELSON_TRY(Validations validations,
              Validations::compile(compiler, spec["validations"], spec["auditAnnotations"]));
  frame.traits.may_enforce = has_action(spec.value(), "Deny");
  return std::make_unique<const ValidatingRule>(std::move(frame), std::move(validations));
}

CompiledCelRule compile_deleting_rule(const Field& spec) {
  if (const auto schedule = Schedule::parse(spec["schedule"].text()); !schedule) {
    return spec["schedule"].fault(
        "schedule spec in the deletingPolicy is not in proper cron format: " +
        schedule.error().message());
  }
  CelCompiler compiler(Dialect::kyverno, RuleType::remove);
  KEELSON_TRY(auto frame, CelRule::Frame::compile(compiler, spec, RuleType::remove));
  return std::make_unique<const DeletingRule>(std::move(frame));
}

}  // namespace keelson::policy
