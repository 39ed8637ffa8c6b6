#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/classic/classic_rule.h"
#include "apps/policy/engine/validate/assertion_tree.h"
#include "apps/policy/engine/validate/check.h"
#include "apps/policy/engine/validate/failure_action.h"

namespace keelson::policy {
namespace {

// What the tree of `validate.assert` is compared with.
Result<Value> asserted_document(Variables& variables) {
  const Request& request = variables.request();
  const Resource& resource = request.resource;
  const Requester& who = request.requester;
  KEELSON_TRY(const Value ns, variables.evaluation().namespace_object());
  const auto list = [](const std::vector<std::string>& texts) {
    return Value::array(std::vector<Value>(texts.begin(), texts.end()));
  };
  const Value version = Value::map({{"group", resource.group}, {"version", resource.version}});
  return Value::map({
      {"object", variables.object()},
      {"oldObject", request.old_object},
      {"operation", operation_name(request.operation)},
      {"admissionInfo", Value::map({{"userInfo", who.user_info},
                                    {"roles", list(who.roles)},
                                    {"clusterRoles", list(who.cluster_roles)}})},
      {"admissionOperation", !request.admission.is_null()},
      {"namespaceLabels", ns.at({"metadata", "labels"})},
      {"requestResource", version.with("resource", resource.plural)},
      {"resourceKind",
       version.with("kind", resource.kind).with("subResource", request.subresource)},
  });
}

Outcome assertion_outcome(const AssertionTree& tree, std::string_view rule_name,
                          Variables& variables) {
  const Result<Value> document = asserted_document(variables);
  const auto problems = document ? tree.check(*document, &variables) : document.error();
  if (!problems) return Outcome::of(problems.error().within("failed to apply assertion"));
  if (problems->empty())
    return {Status::pass, fmt::format("Validation rule '{}' passed.", rule_name)};
  return {Status::fail, join(*problems, "; ")};
}

class ValidateRule : public ClassicRule {
 public:
  struct Parts {
    std::string message;
    FailureAction action;
    bool allows_existing_violations = true;
    Check check;
    std::optional<PodSecurity> pod_security;
    std::optional<AssertionTree> assertion;
    bool asserts_only_object = false;
  };

  ValidateRule(Frame frame, Parts parts)
      : ClassicRule(std::move(frame)), parts_(std::move(parts)) {}

  bool enforces(Evaluation& evaluation) const override {
    return parts_.action.enforces(evaluation);
  }

 private:
  struct Finding {
    std::optional<Outcome> outcome;
    bool excepted = false;
    std::vector<std::string> controls;
    std::string controls_json;
  };

  bool handles_exceptions(Excepted excepted) const override {
    return parts_.pod_security && std::ranges::none_of(excepted, [](const auto* exception) {
             return exception->controls().empty();
           });
  }

  void apply(Variables& variables, Excepted excepted) const override {
    Finding finding = examine(variables, excepted);
    if (finding.excepted) report_excepted(variables.evaluation(), excepted);
    if (!finding.outcome) return;
    if (finding.outcome->status == Status::fail && was_violated_before(variables, excepted)) {
      report(variables,
             {Status::skip, "skipping the rule evaluation as pre-existing violations are allowed"});
      return;
    }
    RuleResult& result = report(variables, *std::move(finding.outcome));
    if (parts_.pod_security && !finding.controls.empty()) {
      result.properties = result.properties.with("standard", parts_.pod_security->level())
                              .with("version", parts_.pod_security->version())
                              .with("controls", join(finding.controls, ","))
                              .with("controlsJSON", finding.controls_json);
    }
  }

  Finding examine(Variables& variables, Excepted excepted) const {
    if (parts_.assertion) {
      // A deletion has no object, and only a tree that reads something else can judge it.
      if (variables.object().is_null() && parts_.asserts_only_object) return {};
      return {assertion_outcome(*parts_.assertion, name(), variables)};
    }
    if (!parts_.pod_security) {
      return {parts_.check.evaluate({variables, name(), parts_.message}, variables.object())};
    }
    if (variables.object().is_null()) return {};
    std::vector<PodSecurityExclusion> spared;
    for (const ClassicException* exception : excepted) {
      std::ranges::copy(exception->controls(), std::back_inserter(spared));
    }
    auto verdict = parts_.pod_security->evaluate(
        name(), variables.object(), spared, variables.evaluation().environment().kyverno_compat);
    if (!verdict) return {Outcome::of(verdict.error())};
    using Verdict = PodSecurity::Verdict::Outcome;
    if (verdict->outcome == Verdict::excepted) return {.excepted = true};
    const Status status = verdict->outcome == Verdict::pass ? Status::pass : Status::fail;
    return {.outcome = Outcome{status, std::move(verdict->message)},
            .controls = {verdict->failed_checks.begin(), verdict->failed_checks.end()},
            .controls_json = std::move(verdict->controls_json)};
  }

  // An update is let through when creating the old object would have failed too.
  bool was_violated_before(Variables& variables, Excepted excepted) const {
    const Request& update = variables.request();
    if (update.operation != Operation::update || update.old_object.is_null() ||
        !parts_.allows_existing_violations || !parts_.action.enforces_by_default()) {
      return false;
    }
    Request creation = update;
    creation.operation = Operation::create;
    creation.object = std::exchange(creation.old_object, Value::map());
    if (!std::exchange(creation.subresource, "").empty()) {
      creation.resource = creation_of(creation.object).resource;
    }
    // The old object may have been made by anyone, so it is evaluated for a user that no rule
    // names.
    creation.requester = {.user_info = Value::map({{"username", "keelson:unknown"}})};
    Evaluation& evaluation = variables.evaluation();
    evaluation.explain("  the old object, for allowExistingViolations:");
    if (!matches(evaluation, creation, creation.object)) return false;
    creation.requester = update.requester;
    Variables before(evaluation, creation, creation.object);
    if (guard().enter(before)) return false;
    const Finding finding = examine(before, excepted);
    return finding.outcome && finding.outcome->status == Status::fail;
  }

  Parts parts_;
};

}  // namespace

CompiledRule compile_validate_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec) {
  const Field validate = rule["validate"];
  ValidateRule::Parts parts{.message = validate["message"].text()};
  KEELSON_CHECK(validate["message"].blame(Text::compile(parts.message)));
  // Kyverno grants this only to rules without preconditions.
  parts.allows_existing_violations =
      validate.value()["allowExistingViolations"].as_bool(true) && !rule["preconditions"];
  KEELSON_TRY(parts.action, FailureAction::compile(validate, spec));
  // As in Kyverno 1.19, `assert` has no effect beside any other check.
  const bool has_check =
      validate["pattern"] || validate["anyPattern"] || validate["deny"] || validate["foreach"];
  if (const Field pod_security = validate["podSecurity"]) {
    KEELSON_TRY(parts.pod_security, pod_security.blame(PodSecurity::compile(pod_security.value())));
  } else if (const Field tree = validate["assert"]; tree && !has_check) {
    KEELSON_TRY(parts.assertion, tree.blame(AssertionTree::compile(tree.value())));
    parts.asserts_only_object = tree.value().without("object").size() == 0;
  } else {
    KEELSON_TRY(parts.check, Check::compile(validate));
  }
  frame.traits.type = RuleType::validate;
  frame.traits.may_enforce = parts.action.may_enforce();
  return std::make_unique<const ValidateRule>(std::move(frame), std::move(parts));
}

}  // namespace keelson::policy
