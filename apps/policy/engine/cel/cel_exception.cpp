#include "apps/policy/engine/cel/cel_exception.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/cel/cel_shapes.h"

namespace keelson::policy {
namespace {

std::int64_t priority_of(const Exception* exception) {
  const Value& label = exception->source().at({"metadata", "labels", "polex.kyverno.io/priority"});
  return parse_integer(label.as_string()).value_or(0);
}

// Reports that exceptions apply. The one with the highest priority decides between pass and skip.
void report_exempted(Evaluation& evaluation, const std::vector<const Exception*>& exceptions) {
  std::vector<std::string> keys;
  std::vector<std::string> names;
  for (const Exception* exception : exceptions) {
    keys.push_back(exception->key());
    names.emplace_back(exception->name());
  }
  const Value& spec = std::ranges::max(exceptions, {}, priority_of)->source()["spec"];
  // A rule that deletes never reports a pass here, since its pass means "delete this object".
  const bool passes =
      spec["reportResult"].as_string() == "pass" && evaluation.rule().type() != RuleType::remove;
  RuleResult& result =
      evaluation.report(passes ? Status::pass : Status::skip,
                        fmt::format("rule is {} due to policy exception: {}",
                                    passes ? "passed" : "skipped", join(keys, ", ")));
  result.properties = spec["properties"].with("exceptions", join(names, ","));
}

}  // namespace

Result<std::shared_ptr<const Exception>> CelException::compile(const Value& document) {
  const Field root(document);
  KEELSON_CHECK(check_shape(root, "PolicyException", cel_shapes()));
  const Field spec = root["spec"];
  KEELSON_TRY(NamedPrograms conditions, CelCompiler(Dialect::kyverno, RuleType::validate)
                                            .compile_conditions(spec["matchConditions"]));
  std::optional<Timestamp> expiry;
  if (const Field given = spec["expiresAt"]) {
    KEELSON_TRY(expiry, given.blame(parse_timestamp(given.text())));
  }
  return std::make_shared<const CelException>(document, std::move(conditions), expiry);
}

bool CelException::names(const Policy& policy, const Rule& /*rule*/) const {
  const auto is_named = [&](const Value& reference) {
    return reference["name"].as_string() == policy.name &&
           reference["kind"].as_string() == policy.kind;
  };
  return std::ranges::any_of(source().at({"spec", "policyRefs"}).items(), is_named) &&
         (!expiry_ || std::chrono::system_clock::now() < *expiry_);
}

std::vector<Exception::Reach> CelException::reach() const {
  std::vector<Reach> all;
  for (const Value& reference : source().at({"spec", "policyRefs"}).items()) {
    all.push_back({.policy = std::string(reference["name"].as_string())});
  }
  return all;
}

Result<bool> CelException::exempt(CelScope& scope) {
  Evaluation& evaluation = scope.evaluation();
  const bool deletes = evaluation.rule().type() == RuleType::remove;
  std::vector<const Exception*> whole;
  std::vector<Value> images;
  std::vector<Value> values;
  for (const Exception* candidate : evaluation.exceptions()) {
    const auto* exception = dynamic_cast<const CelException*>(candidate);
    if (exception == nullptr) continue;
    evaluation.explain("  exception {}", exception->key());
    const Result<bool> holds = scope.all_hold(exception->conditions_);
    // An exception that cannot be evaluated does not apply. For a rule that deletes, it is an error
    // instead, so that the object is kept.
    if (!holds && deletes) return holds;
    if (!holds.value_or(false)) continue;
    const Value& spec = exception->source()["spec"];
    if (deletes || spec["images"].size() + spec["allowedValues"].size() == 0) {
      whole.push_back(exception);
    }
    std::ranges::copy(spec["images"].items(), std::back_inserter(images));
    std::ranges::copy(spec["allowedValues"].items(), std::back_inserter(values));
  }
  if (!whole.empty()) {
    // The rule that validates the images reports it.
    if (evaluation.rule().type() != RuleType::verify_images) report_exempted(evaluation, whole);
  } else if (!images.empty() || !values.empty()) {
    scope.set_exceptions(Value::map({{"allowedImages", Value::take_array(images)},
                                     {"allowedValues", Value::take_array(values)}}));
  }
  return !whole.empty();
}

}  // namespace keelson::policy
