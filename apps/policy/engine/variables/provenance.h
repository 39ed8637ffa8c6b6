#pragma once

#include <optional>
#include <string_view>

#include "apps/policy/engine/variables/template.h"

// Works out who wrote a string that an expression gave after it read the request or the cluster.
// The policy's own text stays its own when the request only chose it, or was joined to it. Each
// function returns nothing when all of the string must be taken as untrusted.
namespace keelson::policy {

std::optional<Text::Pieces> trace_text(const jmespath::Expression& expression,
                                       std::string_view wanted, Variables& variables);

// The same for an expression that has untrusted text nested in it. A literal counts only if it is
// in `written`, which is the expression without that text.
std::optional<Text::Pieces> trace_chosen_text(const jmespath::Expression& expression,
                                              std::string_view written, std::string_view wanted,
                                              Variables& variables);

// Whether the value is that string, or has it as an item or a member's value at any depth.
bool holds_text(const Value& value, std::string_view text);

}  // namespace keelson::policy
