#include "apps/policy/engine/classic/conditions.h"

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/variables/variables.h"

namespace keelson::policy {

std::string join_messages(std::string first, std::string_view second) {
  if (!first.empty() && !second.empty()) first += "; ";
  first += second;
  return first;
}

// Messages are compiled only when they are needed, because most documents pass.
std::string render_message(const std::string& message, Variables& variables) {
  if (!message.contains("{{")) return message;
  const Result<Text> text = Text::compile(message);
  return text ? text->render_string(variables).value_or(message) : message;
}

Result<Conditions::Condition> Conditions::Condition::compile(const Field& condition) {
  Condition compiled{.operator_name = condition["operator"].text(),
                     .message = condition["message"].text()};
  compiled.test = find_operator(compiled.operator_name);
  if (compiled.test == nullptr) {
    return condition["operator"].fault("there is no operator " + quote(compiled.operator_name));
  }
  KEELSON_TRY(compiled.key, condition["key"].blame(Template::compile(condition["key"].value())));
  KEELSON_TRY(compiled.value,
              condition["value"].blame(Template::compile(condition["value"].value())));
  return compiled;
}

Result<bool> Conditions::Condition::holds(Variables& variables) const {
  const Result<Value> left = key.render(variables);
  if (!left) return left.error().within("failed to substitute variables in condition key");
  const Result<Value> right = value.render(variables);
  if (!right) return right.error().within("failed to substitute variables in condition value");
  KEELSON_CHECK(variables.evaluation().step((left->weight() + right->weight()) / kBytesPerStep));
  const bool outcome = test(*left, *right);
  if (variables.evaluation().is_explaining()) {
    variables.evaluation().explain("  {:.200} {} {:.200} is {}", to_json(*left), operator_name,
                                   to_json(*right), outcome);
  }
  return outcome;
}

Result<Conditions> Conditions::compile(const Field& conditions) {
  const bool plain = conditions.value().is_array();
  Conditions compiled;
  KEELSON_TRY(compiled.all_,
              compile_each<Condition>(plain ? conditions : conditions["all"], Condition::compile));
  if (conditions["any"]) {
    KEELSON_TRY(compiled.any_, compile_each<Condition>(conditions["any"], Condition::compile));
  }
  return compiled;
}

Result<Conditions::Verdict> Conditions::evaluate(Variables& variables) const {
  std::string held;
  std::string failed;
  // Whether some condition evaluates to `decisive`. The conditions after it are not evaluated.
  const auto find = [&](const std::vector<Condition>& list, bool decisive) -> Result<bool> {
    for (const Condition& condition : list) {
      KEELSON_TRY(const bool holds, condition.holds(variables));
      std::string& messages = holds ? held : failed;
      messages = join_messages(std::move(messages), condition.message);
      if (holds == decisive) return true;
    }
    return false;
  };
  KEELSON_TRY(const bool one_holds, any_ ? find(*any_, true) : Result<bool>(true));
  KEELSON_TRY(const bool one_fails, find(all_, false));
  const bool holds = one_holds && !one_fails;
  return Verdict{holds, holds ? std::move(held) : std::move(failed)};
}

}  // namespace keelson::policy
