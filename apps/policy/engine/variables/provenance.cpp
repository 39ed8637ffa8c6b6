#include "apps/policy/engine/variables/provenance.h"

#include <algorithm>
#include <array>

#include "apps/policy/engine/variables/variables.h"

namespace keelson::policy {
namespace {

using jmespath::Expression;

// The operations whose result may be one of their operands, or a part of one.
constexpr auto kChoosingOperations = std::to_array<std::string_view>(
    {"AndExpression", "FilterProjection", "Flatten", "IndexExpression", "KeyValPair",
     "MultiSelectHash", "MultiSelectList", "OrExpression", "Pipe", "Projection", "Subexpression",
     "lookup", "not_null"});

bool may_choose_literal(const Expression& expression, std::string_view wanted) {
  if (expression.operation() == "Literal") {
    return holds_text(expression.evaluate(Value()).value_or(Value()), wanted);
  }
  return std::ranges::count(kChoosingOperations, expression.operation()) > 0 &&
         std::ranges::any_of(expression.operands(), [&](const Expression& operand) {
           return may_choose_literal(operand, wanted);
         });
}

std::optional<Text::Pieces> trace_in_variables(const Expression& expression,
                                               std::string_view wanted, Variables& variables) {
  for (const Expression::Path& path : expression.reads()) {
    if (path.empty()) continue;
    if (auto pieces = variables.trace(path.front(), wanted)) return pieces;
  }
  return std::nullopt;
}

// For join(separator, [first, second...]).
std::optional<Text::Pieces> trace_joined(const Expression& call, std::string_view wanted,
                                         Variables& variables) {
  const std::vector<Expression> arguments = call.operands();
  if (arguments.size() != 2 || arguments[1].operation() != "MultiSelectList") return std::nullopt;
  std::vector<Expression> parts;
  for (const Expression& item : arguments[1].operands()) {
    if (!parts.empty()) parts.push_back(arguments[0]);
    parts.push_back(item);
  }
  Text::Pieces pieces;
  for (const Expression& part : parts) {
    const std::size_t untrusted_reads = variables.untrusted_reads();
    const Value value = variables.query(part).value_or(Value());
    const bool untrusted = variables.untrusted_reads() != untrusted_reads;
    const std::string_view text = value.as_string();
    if (!value.is_string() || !wanted.starts_with(text)) return std::nullopt;
    wanted.remove_prefix(text.size());
    const auto inner = untrusted ? trace_text(part, text, variables) : std::nullopt;
    std::ranges::copy(inner.value_or(Text::Pieces{{value, untrusted}}), std::back_inserter(pieces));
  }
  return wanted.empty() ? std::optional(std::move(pieces)) : std::nullopt;
}

}  // namespace

std::optional<Text::Pieces> trace_text(const Expression& expression, std::string_view wanted,
                                       Variables& variables) {
  const std::string_view operation = expression.operation();
  if (operation == "join") return trace_joined(expression, wanted, variables);
  if (operation == "OrExpression" || operation == "AndExpression") {
    for (const Expression& operand : expression.operands()) {
      if (auto pieces = trace_text(operand, wanted, variables)) return pieces;
    }
    return std::nullopt;
  }
  if (may_choose_literal(expression, wanted)) return Text::Pieces{{wanted}};
  return trace_in_variables(expression, wanted, variables);
}

std::optional<Text::Pieces> trace_chosen_text(const Expression& expression,
                                              std::string_view written, std::string_view wanted,
                                              Variables& variables) {
  if (written.contains(fmt::format("'{}'", wanted)) && may_choose_literal(expression, wanted)) {
    return Text::Pieces{{wanted}};
  }
  return trace_in_variables(expression, wanted, variables);
}

bool holds_text(const Value& value, std::string_view text) {
  if (value.is_string()) return value.as_string() == text;
  const auto holds = [&](const Value& part) { return holds_text(part, text); };
  return std::ranges::any_of(value.items(), holds) ||
         std::ranges::any_of(value.members(), holds, &Member::value);
}

}  // namespace keelson::policy
