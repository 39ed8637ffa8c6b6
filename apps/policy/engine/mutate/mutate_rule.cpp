#include "keelson/base/text.h"

#include "apps/policy/engine/classic/classic_rule.h"
#include "apps/policy/engine/mutate/patch.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

Outcome mutation_outcome(const Value& before, const Result<Value>& after) {
  if (!after) return Outcome::of(after.error());
  if (*after == before) return {Status::skip, "no patches applied"};
  const std::string_view ns = after->at({"metadata", "namespace"}).as_string();
  return {Status::pass, fmt::format("mutated {}/{}{}{}", (*after)["kind"].as_string(),
                                    after->at({"metadata", "name"}).as_string(),
                                    ns.empty() ? "" : " in namespace ", ns)};
}

class MutateRule : public ClassicRule {
 public:
  MutateRule(Frame frame, Patch patch) : ClassicRule(std::move(frame)), patch_(std::move(patch)) {}

 private:
  void apply(Variables& variables, Excepted /*excepted*/) const override {
    const Value before = variables.object();
    if (before.is_null()) {
      report(variables, {Status::skip, "no patches applied"});
      return;
    }
    const Result<Value> after = patch_.apply(before, variables);
    report(variables, mutation_outcome(before, after));
    if (after) variables.evaluation().set_object(*after);
  }

  Patch patch_;
};

// An entry of `targets`.
struct MutationTarget {
  static Result<MutationTarget> compile(const Field& target) {
    if (!target["kind"]) return target["kind"].fault("is required");
    MutationTarget compiled;
    const Value selection = target.value().without("context").without("preconditions");
    KEELSON_TRY(compiled.selection, target.blame(Template::compile(selection)));
    KEELSON_TRY(compiled.guard, Guard::compile(target));
    compiled.subresource = parse_kind(target["kind"].text()).subresource;
    return compiled;
  }

  Result<std::vector<Value>> find(Variables& variables) const {
    KEELSON_TRY(const Value wanted, selection.render(variables));
    // Any version will do, and so the preferred one is read.
    const std::string_view api_version =
        wanted["apiVersion"] == Value("*") ? "" : wanted["apiVersion"].as_string();
    const std::string kind = parse_kind(wanted["kind"].as_string()).kind;
    const std::string_view name = wanted["name"].as_string();
    std::string_view ns = variables.evaluation().policy().ns;
    if (ns.empty()) ns = wanted["namespace"].as_string();
    Cluster& cluster = variables.evaluation().cluster();
    if (!ns.empty() && !name.empty() && !has_wildcard(ns) && !has_wildcard(name)) {
      KEELSON_TRY(Value object, cluster.get(api_version, kind, ns, name));
      return std::vector<Value>{std::move(object)};
    }
    KEELSON_TRY(const LabelSelector labels, LabelSelector::from_value(wanted["selector"]));
    KEELSON_TRY(auto objects,
                cluster.select(api_version, kind, has_wildcard(ns) ? "" : ns, labels));
    std::erase_if(objects, [&](const Value& object) {
      const Value& metadata = object["metadata"];
      return (!ns.empty() && !wildcard_match(ns, metadata["namespace"].as_string())) ||
             (!name.empty() && !wildcard_match(name, metadata["name"].as_string()));
    });
    return objects;
  }

  Template selection;
  std::string subresource;
  Guard guard;
};

class MutateExistingRule : public ClassicRule {
 public:
  MutateExistingRule(Frame frame, Patch patch, std::vector<MutationTarget> targets)
      : ClassicRule(std::move(frame)), patch_(std::move(patch)), targets_(std::move(targets)) {}

 private:
  void apply(Variables& variables, Excepted /*excepted*/) const override {
    for (const MutationTarget& target : targets_) {
      const auto objects = target.find(variables);
      if (!objects) {
        report(variables, Outcome::of(objects.error().within("failed to load targets")));
        continue;
      }
      for (const Value& object : *objects) mutate(target, object, variables);
    }
  }

  void mutate(const MutationTarget& target, const Value& object, Variables& variables) const {
    const Variables::Block block(variables);
    variables.bind("target", object, true);
    const std::optional<Outcome> stop = target.guard.enter(variables);
    const Result<Value> after = stop ? object : patch_.apply(object, variables);
    RuleResult& result = report(variables, stop ? *stop : mutation_outcome(object, after));
    result.target = object;
    result.target_subresource = target.subresource;
    if (result.status != Status::pass) return;
    if (object_key(*after) == object_key(object)) {
      result.patched_target = *after;
    } else {
      result.status = Status::error;
      result.message = "a patch cannot change the kind, namespace or name of its target";
    }
  }

  static Value object_key(const Value& object) {
    return Value::array({object["apiVersion"], object["kind"], object.at({"metadata", "namespace"}),
                         object.at({"metadata", "name"})});
  }

  Patch patch_;
  std::vector<MutationTarget> targets_;
};

}  // namespace

CompiledRule compile_mutate_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec) {
  const Field mutate = rule["mutate"];
  KEELSON_TRY(auto targets,
              compile_each<MutationTarget>(mutate["targets"], MutationTarget::compile));
  KEELSON_TRY(Patch patch, Patch::compile(mutate, !targets.empty()));
  if (targets.empty()) {
    frame.traits.type = RuleType::mutate;
    return std::make_unique<const MutateRule>(std::move(frame), std::move(patch));
  }
  frame.traits.type = RuleType::mutate_existing;
  frame.traits.covers_existing = mutate.value()["mutateExistingOnPolicyUpdate"].as_bool(
      spec.value()["mutateExistingOnPolicyUpdate"].as_bool());
  return std::make_unique<const MutateExistingRule>(std::move(frame), std::move(patch),
                                                    std::move(targets));
}

}  // namespace keelson::policy
