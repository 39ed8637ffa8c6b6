#include "apps/policy/engine/validate/check.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::policy {
namespace {

std::string failure_message(const Check::Subject& subject, std::string_view detail) {
  std::string message = render_message(subject.message, subject.variables);
  if (!message.empty()) message += message.ends_with('.') ? " " : ". ";
  return fmt::format("validation error: {}{}", message, detail);
}

Outcome passed(const Check::Subject& subject) {
  return {Status::pass, "validation rule '" + subject.rule_name + "' passed."};
}

Outcome pattern_outcome(const Check::Subject& subject, const PatternMatch& match) {
  if (match.matched()) return passed(subject);
  if (match.skipped()) return {Status::skip, match.reason};
  subject.variables.evaluation().explain("  {}", match.reason);
  if (match.path.empty()) {
    return {Status::error, failure_message(subject, fmt::format("rule {} execution error: {}",
                                                                subject.rule_name, match.reason))};
  }
  return {Status::fail, failure_message(subject, fmt::format("rule {} failed at path {}",
                                                             subject.rule_name, match.path))};
}

// When none of the alternatives matched.
Outcome any_pattern_outcome(const Check::Subject& subject, std::span<const PatternMatch> matches) {
  const bool skipped = std::ranges::all_of(matches, &PatternMatch::skipped);
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const PatternMatch& match = matches[i];
    if (match.skipped() != skipped) continue;
    const std::string how = skipped              ? "skipped: " + match.reason
                            : match.path.empty() ? "failed: " + match.reason
                                                 : "failed at path " + match.path;
    parts.push_back(fmt::format("rule {}[{}] {}", subject.rule_name, i, how));
  }
  if (skipped) return {Status::skip, join(parts, " ")};
  return {Status::fail, failure_message(subject, join(parts, " "))};
}

}  // namespace

Result<> Check::compile_patterns(const Field& owner) {
  any_pattern_ = !owner["pattern"];
  for (const Field& pattern :
       any_pattern_ ? owner["anyPattern"].items() : std::vector{owner["pattern"]}) {
    KEELSON_TRY(Template source, pattern.blame(Template::compile(pattern.value())));
    std::optional<Pattern> fixed;
    if (source.is_constant()) fixed.emplace(source.constant());
    patterns_.push_back({std::move(source), std::move(fixed)});
  }
  return {};
}

Result<Check> Check::compile(const Field& owner, std::size_t nesting) {
  Check compiled;
  if (owner["deny"]) {
    KEELSON_TRY(compiled.deny_, Conditions::compile(owner["deny"]["conditions"]));
  }
  KEELSON_CHECK(compiled.compile_patterns(owner));
  for (const Field& loop : owner["foreach"].items()) {
    Each each;
    KEELSON_TRY(each.loop, ElementLoop::compile(loop, nesting));
    KEELSON_TRY(each.check, compile(loop, nesting + 1));
    if (loop["elementScope"]) each.element_scope = loop["elementScope"].value().as_bool();
    compiled.loops_.push_back(std::move(each));
  }
  if (!compiled.deny_ && compiled.patterns_.empty() && compiled.loops_.empty()) {
    return owner.fault("needs one of pattern, anyPattern, deny, foreach and podSecurity");
  }
  return compiled;
}

std::optional<Outcome> Check::evaluate(const Subject& subject, const Value& document) const {
  if (deny_) return deny(subject);
  if (patterns_.empty()) return for_each(subject, document);
  // A deletion has no object to compare.
  if (document.is_null()) return std::nullopt;
  return match_patterns(subject, document);
}

Outcome Check::deny(const Subject& subject) const {
  const auto verdict = deny_->evaluate(subject.variables);
  if (!verdict) return Outcome::of(verdict.error().within("failed to check deny conditions"));
  if (!verdict->holds) return passed(subject);
  const std::string message = join_messages(subject.message, verdict->message);
  if (message.empty()) {
    return {Status::fail, fmt::format("validation error: rule {} failed", subject.rule_name)};
  }
  return {Status::fail, render_message(message, subject.variables)};
}

Outcome Check::match_patterns(const Subject& subject, const Value& document) const {
  // A loop may compare the whole object once for each of its elements.
  const Result<> step = subject.variables.evaluation().step(document.weight() / kBytesPerStep);
  if (!step) return Outcome::of(step.error());
  std::vector<Pattern> patterns;
  for (const PatternTemplate& pattern : patterns_) {
    if (pattern.fixed && !any_pattern_)
      return pattern_outcome(subject, pattern.fixed->match(document));
    const Result<Value> rendered = pattern.source.render(subject.variables);
    if (!rendered) return Outcome::of(rendered.error().within("variable substitution failed"));
    patterns.push_back(pattern.fixed ? *pattern.fixed : Pattern(*rendered));
  }
  if (!any_pattern_) return pattern_outcome(subject, patterns.front().match(document));
  std::vector<PatternMatch> matches;
  for (const Pattern& pattern : patterns) {
    matches.push_back(pattern.match(document));
    if (!matches.back().matched()) continue;
    return {Status::pass, fmt::format("validation rule '{}' anyPattern[{}] passed.",
                                      subject.rule_name, matches.size() - 1)};
  }
  return any_pattern_outcome(subject, matches);
}

std::optional<Outcome> Check::Each::evaluate(const Subject& subject,
                                             const ElementLoop::Elements& elements,
                                             std::size_t index, const Value& document) const {
  const Value& element = elements.list[index];
  const Variables::Block block(subject.variables);
  if (std::optional<Outcome> stop = loop.enter(elements, index, subject.variables)) return stop;
  const bool scoped = element_scope.value_or(element.is_map());
  if (scoped && !element.is_map()) {
    return Outcome::of(fail("elementScope needs maps, not {}", type_name(element)));
  }
  return check.evaluate(subject, scoped ? element : document);
}

// Kyverno 1.19 reports the error of any element, unless it is in preconditions, and that of a list
// when nothing else was checked. Without `kyverno_compat`, as in Kyverno 1.17, a list that cannot
// be evaluated is empty, and only the last element's error counts.
std::optional<Outcome> Check::for_each(const Subject& subject, const Value& document) const {
  Evaluation& evaluation = subject.variables.evaluation();
  const bool compat = evaluation.environment().kyverno_compat;
  bool applied = false;
  std::optional<Outcome> list_error;
  for (const Each& each : loops_) {
    const auto elements = each.loop.elements(subject.variables);
    if (!elements && compat && !elements.error().message().contains("Unknown key")) {
      list_error = Outcome::of(elements.error());
    }
    const std::size_t count = elements ? elements->list.size() : 0;
    for (std::size_t i = 0; i < count && !evaluation.is_abandoned(); ++i) {
      const std::optional<Outcome> outcome = each.evaluate(subject, *elements, i, document);
      if (!outcome || outcome->status == Status::skip) continue;
      if (outcome->status == Status::pass) {
        applied = true;
      } else if (outcome->status == Status::fail ||
                 (compat ? !outcome->message.contains("failed to evaluate preconditions")
                         : i + 1 == count)) {
        return Outcome{outcome->status, "validation failure: " + outcome->message};
      }
    }
  }
  if (!applied) return list_error;
  return Outcome{Status::pass, "rule passed"};
}

}  // namespace keelson::policy
