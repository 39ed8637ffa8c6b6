#pragma once

#include <string>

#include "apps/policy/engine/variables/template.h"

namespace keelson::policy {

// Appends a variable's value to a JMESPath expression. To prevent injection, untrusted text is kept
// within the quotation marks around the variable. Where there are none, it must be a name, a path
// or a number.
Result<> append_to_expression(std::string& expression, const Text::Substitution& substitution);

}  // namespace keelson::policy
