#pragma once

#include <string>

#include "apps/policy/engine/variables/template.h"

namespace keelson::policy {

// Appends a variable's value to the JMESPath so far. What users wrote stays within the quotation
// marks around the variable, and must be a name, a path or a number where there are none.
Result<> append_to_expression(std::string& expression, const Text::Filling& filling);

}  // namespace keelson::policy
