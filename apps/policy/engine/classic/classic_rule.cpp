#include "apps/policy/engine/classic/classic_rule.h"

#include <algorithm>
#include <array>

#include "keelson/value/json.h"

namespace keelson::policy {
namespace {

bool mentions_requester(const Value& rule) {
  static constexpr std::array<std::string_view, 5> kNames = {
      "request.userInfo", "request.roles", "request.clusterRoles", "{{serviceAccountName",
      "{{ serviceAccountName"};
  const std::string text = to_json(rule);
  return std::ranges::any_of(kNames, [&](std::string_view name) { return text.contains(name); });
}

}  // namespace

Result<ClassicRule::Frame::PolicyConditions> ClassicRule::Frame::compile_conditions(
    const Field& spec) {
  const Field conditions = spec["webhookConfiguration"]["matchConditions"];
  if (conditions.value().size() == 0) return PolicyConditions();
  const CelCompiler compiler(Dialect::kubernetes, RuleType::validate);
  KEELSON_TRY(NamedPrograms programs, compiler.compile_conditions(conditions));
  return std::make_shared<const NamedPrograms>(std::move(programs));
}

Result<ClassicRule::Frame> ClassicRule::Frame::compile(const Field& rule, const Field& spec,
                                                       std::string origin) {
  Frame frame;
  KEELSON_TRY(frame.match, Match::compile(rule["match"], Match::Role::match));
  KEELSON_TRY(frame.exclude, Match::compile(rule["exclude"], Match::Role::exclude));
  Value source = rule.value();
  if (const Field conditions = spec["webhookConfiguration"]["matchConditions"]) {
    // The match conditions become part of the rule's source, since the server reads that to decide
    // whether the rule needs admission requests or can work from a watch.
    source = source.with("matchConditions", conditions.value());
  }
  KEELSON_TRY(frame.guard, Guard::compile(rule));
  const Field properties = rule["reportProperties"];
  KEELSON_TRY(frame.properties, properties.blame(Template::compile(properties.value())));
  frame.traits = {
      .name = rule["name"].text(),
      .origin = std::move(origin),
      .source = source,
      .interests = frame.match.interests(),
      .reads_requester = frame.match.reads_requester() || frame.exclude.reads_requester() ||
                         mentions_requester(source) || reads_user_info(source),
      .skips_background_requests = rule.value()["skipBackgroundRequests"].as_bool(true),
  };
  if (frame.traits.interests.empty()) return rule["match"].fault("needs at least one kind");
  return frame;
}

bool ClassicRule::matches(Evaluation& evaluation, const Request& request,
                          const Value& object) const {
  const std::string_view mismatch = frame_.match.mismatch(evaluation, request, object);
  if (!mismatch.empty()) {
    evaluation.explain("  no match: {}", mismatch);
    return false;
  }
  const bool excluded = frame_.exclude.mismatch(evaluation, request, object).empty();
  evaluation.explain("  {}", excluded ? "no match: exclude applies" : "matches");
  return !excluded;
}

Result<bool> ClassicRule::meets_conditions(Evaluation& evaluation) const {
  if (!frame_.conditions) return true;
  std::optional<Result<bool>>& known = evaluation.policy_matches();
  if (known) return *known;
  const NamedPrograms no_variables;
  CelScope scope(evaluation, Dialect::kubernetes, no_variables);
  // Match conditions apply to the whole policy, so they see the object as it was before any of its
  // rules mutated it.
  scope.set_object(evaluation.request().object);
  return known.emplace(scope.all_hold(*frame_.conditions));
}

void ClassicRule::evaluate(Evaluation& evaluation) const {
  const Request& request = evaluation.request();
  const Value& object = evaluation.object();
  if (!matches(evaluation, request, object.is_null() ? request.old_object : object)) return;
  const Result<bool> met = meets_conditions(evaluation);
  if (met && !*met) {
    evaluation.explain("  no match: matchConditions");
    return;
  }
  Variables variables(evaluation, request, object);
  if (!prepare(variables)) return;
  if (!met) {
    report(variables, Outcome::of(met.error()));
    return;
  }
  if (std::optional<Outcome> stop = frame_.guard.enter(variables)) {
    report(variables, *std::move(stop));
    return;
  }
  const std::vector<const ClassicException*> excepted = ClassicException::find(variables);
  if (excepted.empty() || handles_exceptions(excepted)) {
    apply(variables, excepted);
  } else {
    report_excepted(evaluation, excepted);
  }
}

RuleResult& ClassicRule::report(Variables& variables, Outcome outcome) const {
  Value properties = frame_.properties.render(variables).value_or(frame_.properties.constant());
  for (const Member& property : frame_.properties.constant().members()) {
    properties = properties.with(property.name(), as_text(properties[property.name()]));
  }
  RuleResult& result = variables.evaluation().report(outcome.status, std::move(outcome.message));
  result.properties = std::move(properties);
  result.enforced = (result.status == Status::fail || result.status == Status::error) &&
                    enforces(variables.evaluation());
  return result;
}

}  // namespace keelson::policy
