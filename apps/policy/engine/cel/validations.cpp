#include "apps/policy/engine/cel/validations.h"

#include "keelson/base/text.h"

namespace keelson::policy {

Result<Validations> Validations::compile(const CelCompiler& compiler, const Field& validations,
                                         const Field& annotations, std::string_view message) {
  Validations compiled;
  for (const Field& one : validations.items()) {
    KEELSON_TRY(cel::Program test, compiler.compile(one["expression"]));
    Validation validation{std::move(test), one["message"].text()};
    if (validation.message.empty()) validation.message = message;
    if (!one["messageExpression"].text().empty()) {
      KEELSON_TRY(validation.message_program, compiler.compile(one["messageExpression"]));
    }
    compiled.validations_.push_back(std::move(validation));
  }
  for (const Field& one : annotations.items()) {
    KEELSON_TRY(cel::Program program, compiler.compile(one["valueExpression"]));
    compiled.annotations_.push_back({one["key"].text(), std::move(program)});
  }
  return compiled;
}

std::optional<Validations::Violation> Validations::check(CelScope& scope) const {
  for (std::size_t i = 0; i < validations_.size(); ++i) {
    const cel::Program& test = validations_[i].test;
    const Result<bool> holds = scope.test(test);
    if (holds && *holds) continue;
    if (!holds && scope.evaluation().environment().kyverno_compat &&
        scope.evaluation().policy().kind.ends_with("ValidatingPolicy") &&
        !scope.evaluation().rule().traits().validates_images) {
      return Violation{true, "error: " + holds.error().message()};
    }
    if (!holds) {
      return Violation{true, fmt::format("expression '{}' resulted in error: {}", test.text(),
                                         holds.error().message())};
    }
    return Violation{.message = message_of(i, scope), .properties = annotations(scope), .index = i};
  }
  return std::nullopt;
}

Value Validations::annotations(CelScope& scope) const {
  Value properties;
  for (const NamedProgram& annotation : annotations_) {
    const Value text = scope.evaluate_json(annotation.program).value_or(Value());
    if (!text.as_string().empty()) properties = properties.with(annotation.name, text);
  }
  return properties;
}

std::string Validations::message_of(std::size_t index, CelScope& scope) const {
  const Validation& validation = validations_[index];
  const bool kyverno = scope.dialect() == Dialect::kyverno;
  if (validation.message_program) {
    const Result<Value> message = scope.evaluate_json(*validation.message_program);
    if (kyverno && !message) {
      return "failed to evaluate message expression: " + message.error().message();
    }
    const std::string_view text = message ? message->as_string() : "";
    if (kyverno && !text.empty()) return std::string(text);
    // As in the API server, a message expression's result is used only if it is a single line.
    if (!trim(text).empty() && !trim(text).contains('\n')) return std::string(trim(text));
  }
  if (!validation.message.empty()) {
    return kyverno ? validation.message : std::string(trim(validation.message));
  }
  if (kyverno) return fmt::format("CEL expression validation failed at index {}", index);
  return fmt::format("failed expression: {}", trim(validation.test.text()));
}

}  // namespace keelson::policy
