#pragma once

#include <memory>
#include <string>

#include "apps/policy/engine/cel/expression.h"
#include "apps/policy/engine/cel/resource_match.h"

namespace keelson::policy {

// What the rules of Kyverno's CEL kinds share: constraints, exceptions, conditions and variables.
class CelRule : public Rule {
 public:
  struct Frame {
    // Also declares the policy's variables to `compiler`.
    static Result<Frame> compile(CelCompiler& compiler, const Field& spec, RuleType type);

    RuleTraits traits;
    ResourceMatch match;
    NamedPrograms variables;
    NamedPrograms conditions;
  };

  explicit CelRule(Frame frame) : Rule(frame.traits), frame_(std::move(frame)) {}

  void evaluate(Evaluation& evaluation) const final;
  bool may_match(const Candidate& candidate) const final {
    return frame_.match.may_match(candidate);
  }

 protected:
  // Called once the match conditions hold. It reports its own results, and returns an error for the
  // caller to report.
  virtual Result<> apply(CelScope& scope) const = 0;

 private:
  Result<> enter(CelScope& scope) const;

  Frame frame_;
};

using CompiledCelRule = Result<std::unique_ptr<const Rule>>;

// From the policy's spec, as written or after autogen.
CompiledCelRule compile_validating_rule(const Field& spec);
CompiledCelRule compile_mutating_rule(const Field& spec, std::string_view template_path);
CompiledCelRule compile_mutating_existing_rule(const Field& spec);
CompiledCelRule compile_generating_rule(const Field& spec);
CompiledCelRule compile_deleting_rule(const Field& spec);
// As `verify_images` it only pins digests, and as `validate` it does the rest.
CompiledCelRule compile_image_validating_rule(const Field& spec, RuleType type);

// Whether the validationActions of a ValidatingPolicy or a binding have `action`. The default is
// Deny.
bool has_action(const Value& spec, std::string_view action);

}  // namespace keelson::policy
