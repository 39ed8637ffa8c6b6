#pragma once

#include <memory>
#include <span>

#include "apps/policy/engine/cel/expression.h"
#include "apps/policy/engine/classic/classic_exception.h"
#include "apps/policy/engine/classic/guard.h"
#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/policy.h"

namespace keelson::policy {

// What the rules of a ClusterPolicy share: match, exclude, context, preconditions and exceptions.
class ClassicRule : public Rule {
 public:
  struct Frame {
    // The policy's webhookConfiguration.matchConditions, or nullptr. Its rules share them.
    using PolicyConditions = std::shared_ptr<const NamedPrograms>;

    static Result<PolicyConditions> compile_conditions(const Field& spec);
    // `origin` is the rule's name before autogen.
    static Result<Frame> compile(const Field& rule, const Field& spec, std::string origin);

    RuleTraits traits;
    Match match;
    Match exclude;
    PolicyConditions conditions;
    Guard guard;
    Template properties;
  };

  explicit ClassicRule(Frame frame) : Rule(frame.traits), frame_(std::move(frame)) {}

  void evaluate(Evaluation& evaluation) const final;
  bool may_match(const Candidate& candidate) const final {
    return frame_.match.may_match(candidate);
  }

 protected:
  using Excepted = std::span<const ClassicException* const>;

  // Called before the preconditions. False when the rule has nothing to say of this object.
  virtual bool prepare(Variables& /*variables*/) const { return true; }
  // Called once the preconditions hold. `excepted` is empty unless handles_exceptions() returned
  // true, by which a rule says that it applies those exceptions itself.
  virtual void apply(Variables& variables, Excepted excepted) const = 0;
  virtual bool handles_exceptions(Excepted /*excepted*/) const { return false; }

  bool matches(Evaluation& evaluation, const Request& request, const Value& object) const;
  const Guard& guard() const { return frame_.guard; }
  // Reports the outcome, with the rule's reportProperties and whether it is enforced.
  RuleResult& report(Variables& variables, Outcome outcome) const;

 private:
  Result<bool> meets_conditions(Evaluation& evaluation) const;

  Frame frame_;
};

using CompiledRule = Result<std::unique_ptr<const Rule>>;

// One for each type, from the rule and its policy's spec.
CompiledRule compile_validate_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec);
CompiledRule compile_cel_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec);
CompiledRule compile_mutate_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec);
CompiledRule compile_generate_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec);
CompiledRule compile_manifest_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec);
// The frame's type says which pass of verifyImages it is.
CompiledRule compile_image_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec);

}  // namespace keelson::policy
