#include "apps/policy/engine/cel/type_check.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/expr/cel.h"
#include "keelson/expr/cel_admission.h"

#include "apps/policy/engine/cel/declarations.h"
#include "apps/policy/engine/field.h"
#include "apps/policy/engine/kyverno_refusal.h"

namespace keelson::policy {
namespace {

// Checks the expressions that share one set of variables.
class ExpressionChecker {
 public:
  // `is_refused` says that Kyverno refuses a policy for a fault in one of these expressions.
  ExpressionChecker(Policy& policy, cel::Declarations declarations, bool is_refused)
      : policy_(policy), declarations_(std::move(declarations)), is_refused_(is_refused) {}

  // The expression must have exactly one of the `wanted` types, if any are given: `dyn` will not
  // do for `bool`. One that has a fault counts as `dyn`, so that it is reported only once.
  cel::Type check(const Field& expression, const std::vector<std::string>& wanted = {}) {
    if (expression.text().empty()) return {};
    const Result<cel::Type> type = cel::check_types(expression.text(), declarations_);
    if (!type && type.error().reason() == cel::kLimitExceeded) {
      policy_.warnings.push_back(expression.fault(type.error().message()));
    } else if (!type) {
      policy_.warnings.emplace_back(expression.fault(type.error().message()).message(),
                                    is_refused_ ? kKyvernoRefuses : kBadExpression,
                                    type.error().code());
    } else if (!wanted.empty() && std::ranges::count(wanted, type->text()) == 0) {
      policy_.warnings.push_back(
          expression.fault(fmt::format("output is expected to be of type {}, not {}",
                                       join(wanted, " or "), type->text()),
                           is_refused_ ? kKyvernoRefuses : ""));
    }
    return type.value_or(cel::Type());
  }

  void check_conditions(const Field& conditions) {
    for (const Field& condition : conditions.items()) check(condition["expression"], {"bool"});
  }

  void declare_variables(const Field& variables) {
    for (const Field& variable : variables.items()) {
      cel::Type type = check(variable["expression"]);
      if (!declarations_.variables.contains("exceptions")) type = cel::variable_type(type);
      declarations_.objects["variables"][variable["name"].text()] = std::move(type);
    }
  }

  void check_validations(const Field& validations, const Field& annotations) {
    for (const Field& validation : validations.items()) {
      check(validation["expression"], {"bool"});
      check(validation["messageExpression"], {"string"});
    }
    for (const Field& annotation : annotations.items())
      check(annotation["valueExpression"], {"string", "null_type"});
  }

  void check_mutations(const Field& mutations) {
    for (const Field& mutation : mutations.items()) {
      if (mutation["patchType"].text() == "JSONPatch") {
        check(mutation["jsonPatch"]["expression"], {"list(JSONPatch)"});
      } else {
        check(mutation["applyConfiguration"]["expression"], {"Object"});
      }
    }
  }

 private:
  Policy& policy_;
  cel::Declarations declarations_;
  const bool is_refused_;
};

// Kyverno accepts a fault in validate.cel, and then fails every resource.
void check_classic_expressions(Policy& policy, const Field& spec) {
  if (const Field conditions = spec["webhookConfiguration"]["matchConditions"]) {
    cel::Declarations declared = kubernetes_declarations(RuleType::validate);
    std::erase_if(declared.variables,
                  [](const auto& variable) { return variable.first.starts_with("authorizer"); });
    ExpressionChecker(policy, std::move(declared), true).check_conditions(conditions);
  }
  for (const Field& rule : spec["rules"].items()) {
    const Field body = rule["validate"]["cel"];
    if (!body) continue;
    ExpressionChecker checker(policy, kubernetes_declarations(RuleType::validate), false);
    checker.declare_variables(body["variables"]);
    checker.check_conditions(rule["celPreconditions"]);
    checker.check_validations(body["expressions"], body["auditAnnotations"]);
  }
}

RuleType rule_type_of_kind(std::string_view kind) {
  if (kind.contains("Mutating")) return RuleType::mutate;
  if (kind.contains("Image")) return RuleType::verify_images;
  if (kind.contains("Generating")) return RuleType::generate;
  return kind.contains("Deleting") ? RuleType::remove : RuleType::validate;
}

}  // namespace

bool suits_webhook(std::string_view expression) {
  // The checker knows these, and the API server's webhooks lack them or get other values.
  for (const char* name : {"namespaceObject", "params", "variables", "authorizer", "cel.bind",
                           "math.", "base64.", "regex."}) {
    if (expression.contains(name)) return false;
  }
  const auto type = cel::check_types(expression, kubernetes_declarations(RuleType::validate));
  return type && type->name == "bool";
}

void warn_of_type_errors(Policy& policy) {
  const Field spec = Field(policy.source)["spec"];
  if (!policy.is_cel_kind()) {
    check_classic_expressions(policy, spec);
    return;
  }
  const RuleType type = rule_type_of_kind(policy.kind);
  const bool is_kyvernos = !policy.kind.contains("Admission");
  ExpressionChecker checker(
      policy,
      is_kyvernos ? kyverno_declarations(type, !policy.ns.empty()) : kubernetes_declarations(type),
      is_kyvernos);
  // The API server, to which Kyverno may hand a MutatingPolicy, tests conditions before variables.
  const bool conditions_read_variables =
      is_kyvernos && type == RuleType::mutate &&
      !spec.value().at({"autogen", "mutatingAdmissionPolicy", "enabled"}).as_bool();
  if (!conditions_read_variables) checker.check_conditions(spec["matchConditions"]);
  checker.declare_variables(spec["variables"]);
  if (conditions_read_variables) checker.check_conditions(spec["matchConditions"]);
  for (const char* key : {"conditions", "targetMatchConditions", "generate"})
    checker.check_conditions(spec[key]);
  checker.check(spec["targetMatchConstraints"]["expression"], {"map(string, any)"});
  for (const Field& extractor : spec["images"].items()) {
    checker.check(extractor["expression"], {"list(string)", "list(dyn)", "dyn"});
  }
  checker.check_validations(spec["validations"], spec["auditAnnotations"]);
  checker.check_mutations(spec["mutations"]);
}

}  // namespace keelson::policy
