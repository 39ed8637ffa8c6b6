#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/classic/operators.h"
#include "apps/policy/engine/field.h"
#include "apps/policy/engine/variables/template.h"

namespace keelson::policy {

// `preconditions`, or the `conditions` of a deny or an exception. Immutable.
class Conditions {
 public:
  struct Verdict {
    bool holds = true;
    // The messages of the conditions that decided it, with their variables still in them.
    std::string message;
  };

  Conditions() = default;
  // From {any, all}, or a plain list of which all must hold. Null always holds.
  static Result<Conditions> compile(const Field& conditions);

  Result<Verdict> evaluate(Variables& variables) const;

 private:
  struct Condition {
    static Result<Condition> compile(const Field& condition);
    Result<bool> holds(Variables& variables) const;

    Template key;
    Template value;
    Operator test = nullptr;
    std::string operator_name;
    std::string message;
  };

  std::optional<std::vector<Condition>> any_;
  std::vector<Condition> all_;
};

// Joins with "; " unless either is empty.
std::string join_messages(std::string first, std::string_view second);
// A message with a variable that cannot be resolved is shown as it was written.
std::string render_message(const std::string& message, Variables& variables);

}  // namespace keelson::policy
