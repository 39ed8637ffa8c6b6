#include "apps/policy/engine/classic/classic_exception.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/classic/shapes.h"
#include "apps/policy/engine/variables/variables.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {

Result<std::shared_ptr<const Exception>> ClassicException::compile(const Value& document) {
  KEELSON_CHECK(check_shape(Field(document), "exception", classic_shapes()));
  const Field spec = Field(document)["spec"];
  auto compiled = std::make_shared<ClassicException>(document);
  KEELSON_TRY(compiled->match_, Match::compile(spec["match"], Match::Role::exception));
  Field conditions = spec["conditions"];
  if (conditions.value()["any"] == Value::array()) conditions = conditions["all"];
  KEELSON_TRY(compiled->conditions_, Conditions::compile(conditions));
  KEELSON_TRY(compiled->controls_, spec["podSecurity"].blame(
                                       parse_pod_security_exclusions(spec["podSecurity"].value())));
  return compiled;
}

bool ClassicException::names(const Policy& policy, const Rule& rule) const {
  const auto names_rule = [&](const Value& name) {
    return wildcard_match(name.as_string(), rule.name());
  };
  const std::string key = policy.key();
  return std::ranges::any_of(source().at({"spec", "exceptions"}).items(), [&](const Value& entry) {
    return entry["policyName"].as_string() == key &&
           std::ranges::any_of(entry["ruleNames"].items(), names_rule);
  });
}

std::vector<Exception::Reach> ClassicException::reach() const {
  // Past this many combinations, the exception is known by its policies alone.
  constexpr std::size_t kMaxCombinations = 65'536;
  const Value& entries = source().at({"spec", "exceptions"});
  std::vector<Reach> objects = match_.reach();
  if (objects.size() * entries.size() > kMaxCombinations) objects = {Reach()};
  std::vector<Reach> all;
  for (const Value& entry : entries.items()) {
    const std::string_view key = entry["policyName"].as_string();
    for (const Reach& object : objects) {
      all.emplace_back(object).policy = key.substr(key.rfind('/') + 1);
    }
  }
  return all;
}

std::vector<const ClassicException*> ClassicException::find(Variables& variables) {
  Evaluation& evaluation = variables.evaluation();
  const Request& request = variables.request();
  std::vector<const ClassicException*> found;
  for (const Exception* named : evaluation.exceptions()) {
    const auto* exception = dynamic_cast<const ClassicException*>(named);
    if (exception == nullptr) continue;
    std::string_view mismatch = exception->match_.mismatch(evaluation, request, request.subject());
    if (mismatch.empty()) {
      const auto verdict = exception->conditions_.evaluate(variables);
      if (!verdict || !verdict->holds) mismatch = "conditions";
    }
    if (mismatch.empty()) {
      found.push_back(exception);
    } else {
      evaluation.explain("  exception {} does not apply: {}", exception->name(), mismatch);
    }
  }
  return found;
}

void report_excepted(Evaluation& evaluation, std::span<const ClassicException* const> exceptions) {
  std::vector<std::string> keys;
  std::vector<std::string> names;
  for (const ClassicException* exception : exceptions) {
    keys.push_back(exception->key());
    names.emplace_back(exception->name());
  }
  RuleResult& result = evaluation.report(
      Status::skip, "rule is skipped due to policy exceptions " + join(keys, ", "));
  result.properties = Value::map({{"exceptions", join(names, ",")}});
}

}  // namespace keelson::policy
