#include "apps/policy/engine/cel/cel_rule.h"
#include "apps/policy/engine/cel/discovery.h"
#include "apps/policy/engine/cel/mutations.h"
#include "apps/policy/engine/cel/validations.h"
#include "apps/policy/engine/configuration.h"
#include "apps/policy/engine/report.h"

namespace keelson::policy {
namespace {

class MutatingRule : public CelRule {
 public:
  MutatingRule(Frame frame, Mutations mutations, Validations audit)
      : CelRule(std::move(frame)), mutations_(std::move(mutations)), audit_(std::move(audit)) {}

 private:
  Result<> apply(CelScope& scope) const override {
    if (scope.object().is_null()) return {};
    KEELSON_TRY(Value mutated, mutations_.apply(scope));
    scope.evaluation().set_object(std::move(mutated));
    scope.evaluation().report(Status::pass, "success").properties = audit_.annotations(scope);
    return {};
  }

  Mutations mutations_;
  // It has only audit annotations.
  Validations audit_;
};

// A policy's targetMatchConstraints. With none, the target is the trigger.
struct TargetChoice {
  ResourceMatch match;
  std::optional<cel::Program> program;
  NamedPrograms conditions;
};

class MutatingExistingRule : public CelRule {
 public:
  MutatingExistingRule(Frame frame, TargetChoice targets, Mutations mutations)
      : CelRule(std::move(frame)), targets_(std::move(targets)), mutations_(std::move(mutations)) {}

 private:
  Result<> apply(CelScope& scope) const override {
    const Environment& environment = scope.evaluation().environment();
    if (environment.kyverno_compat && !traits().covers_existing) return {};
    KEELSON_TRY(const std::vector<Value> targets, find_targets(scope));
    for (const Value& target : targets) {
      if (is_filtered(environment.configuration, target)) continue;
      const Result<Value> patched = mutate(scope, target);
      if (patched && *patched == target) continue;
      RuleResult& result =
          patched ? scope.evaluation().report(Status::pass, "success")
                  : scope.evaluation().report(Status::error, patched.error().message());
      result.target = target;
      result.patched_target = patched.value_or(Value());
      result.target_subresource = subresource_for(target);
    }
    return {};
  }

  // The ConfigMap's filters protect a target too, such as one in kube-system.
  bool is_filtered(const Configuration* configuration, const Value& target) const {
    if (configuration == nullptr) return false;
    const Value& metadata = target["metadata"];
    return configuration->filtered(creation_of(target).resource, subresource_for(target),
                                   metadata["namespace"].as_string(),
                                   metadata["name"].as_string()) == Filtered::all_rules;
  }

  // The first resource rule that names the target's resource says which subresource is written.
  std::string subresource_for(const Value& target) const {
    const Resource resource = creation_of(target).resource;
    for (const Interest& kind : targets_.match.interests()) {
      if (kind.covers(resource, kind.subresource)) return kind.subresource;
    }
    return {};
  }

  Result<Value> mutate(CelScope& scope, const Value& target) const {
    // An expression can return a made-up object, and give a namespace to a cluster-scoped kind. So
    // a namespaced policy's reach is checked again here.
    if (targets_.program && !scope.evaluation().policy().ns.empty()) {
      const Value& metadata = target["metadata"];
      KEELSON_CHECK(scope.evaluation().cluster().get(
          target["apiVersion"].as_string(), target["kind"].as_string(),
          metadata["namespace"].as_string(), metadata["name"].as_string()));
    }
    scope.set_object(target);
    KEELSON_TRY(const bool chosen, scope.all_hold(targets_.conditions));
    if (!chosen) return target;
    KEELSON_TRY(Value patched, mutations_.apply(scope));
    if (object_reference(patched) == object_reference(target)) return patched;
    return fail("a patch cannot change the kind, namespace or name of its target");
  }

  Result<std::vector<Value>> find_targets(CelScope& scope) const {
    std::vector<Value> targets;
    if (targets_.program) {
      // On a deletion, Kyverno shows this expression the deleted object as `object`.
      scope.set_object(scope.evaluation().request().subject());
      KEELSON_TRY(const Value found, scope.evaluate_json(*targets_.program));
      const Value& list = found.is_array() ? found : found["items"];
      if (list.is_array()) return std::vector(list.items().begin(), list.items().end());
      if (!found.is_null()) targets.push_back(found);
      return targets;
    }
    const std::vector<Interest> kinds = targets_.match.interests();
    if (kinds.empty() && !scope.object().is_null()) targets.push_back(scope.object());
    for (const Interest& kind : kinds)
      KEELSON_CHECK(add_targets(scope.evaluation(), kind, targets));
    return targets;
  }

  Result<> add_targets(Evaluation& evaluation, const Interest& kind,
                       std::vector<Value>& targets) const {
    ConfinedCluster& cluster = evaluation.cluster();
    const std::string api_version = Resource{kind.group, kind.version}.api_version();
    KEELSON_TRY(const Resource resource, find_api_resource(cluster, api_version, kind.plural));
    KEELSON_TRY(const auto objects, cluster.list(api_version, resource.kind, ""));
    for (const Value& object : objects) {
      KEELSON_TRY(const bool selected,
                  targets_.match.selects(evaluation, resource, object, kind.subresource));
      if (selected) targets.push_back(object);
    }
    return {};
  }

  TargetChoice targets_;
  Mutations mutations_;
};

Result<TargetChoice> compile_target_choice(const CelCompiler& compiler, const Field& spec) {
  const Field constraints = spec["targetMatchConstraints"];
  TargetChoice targets;
  KEELSON_TRY(targets.match,
              ResourceMatch::compile(constraints, ResourceMatch::Operations::ignored));
  for (const Interest& kind : targets.match.interests()) {
    const bool has_wildcard = kind.group == "*" || kind.version == "*" || kind.plural == "*";
    if (kind.subresource == "*" || (has_wildcard && constraints["expression"].text().empty())) {
      return constraints.fault("wildcards are not supported here", kUnsupported);
    }
  }
  if (!constraints["expression"].text().empty()) {
    KEELSON_TRY(targets.program, compiler.compile(constraints["expression"]));
  }
  KEELSON_TRY(targets.conditions, compiler.compile_conditions(spec["targetMatchConditions"]));
  return targets;
}

}  // namespace

CompiledCelRule compile_mutating_rule(const Field& spec, std::string_view template_path) {
  CelCompiler compiler(Dialect::kyverno, RuleType::mutate);
  KEELSON_TRY(auto frame, CelRule::Frame::compile(compiler, spec, RuleType::mutate));
  KEELSON_TRY(Mutations mutations, Mutations::compile(compiler, spec["mutations"], template_path));
  KEELSON_TRY(Validations audit,
              Validations::compile(compiler, Field(Value()), spec["auditAnnotations"]));
  return std::make_unique<const MutatingRule>(std::move(frame), std::move(mutations),
                                              std::move(audit));
}

CompiledCelRule compile_mutating_existing_rule(const Field& spec) {
  CelCompiler compiler(Dialect::kyverno, RuleType::mutate);
  KEELSON_TRY(auto frame, CelRule::Frame::compile(compiler, spec, RuleType::mutate_existing));
  KEELSON_TRY(TargetChoice targets, compile_target_choice(compiler, spec));
  KEELSON_TRY(Mutations mutations, Mutations::compile(compiler, spec["mutations"]));
  frame.traits.covers_existing =
      spec.value().at({"evaluation", "mutateExisting", "enabled"}).as_bool();
  return std::make_unique<const MutatingExistingRule>(std::move(frame), std::move(targets),
                                                      std::move(mutations));
}

}  // namespace keelson::policy
