#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/cel/expression.h"

namespace keelson::policy {

// The validations and audit annotations of any kind that has them. Immutable.
class Validations {
 public:
  struct Violation {
    // The expression could not be evaluated.
    bool is_error = false;
    std::string message;
    // The audit annotations.
    Value properties;
    // Of the validation, among those of its rule.
    std::size_t index = 0;
  };

  Validations() = default;
  // `message` is the default for validations that have none.
  static Result<Validations> compile(const CelCompiler& compiler, const Field& validations,
                                     const Field& annotations, std::string_view message = {});

  // Returns the violation of the first validation that does not hold.
  std::optional<Violation> check(CelScope& scope) const;
  // The audit annotations, without those that are empty or fail.
  Value annotations(CelScope& scope) const;

 private:
  struct Validation {
    cel::Program test;
    std::string message;
    std::optional<cel::Program> message_program;
  };

  std::string message_of(std::size_t index, CelScope& scope) const;

  std::vector<Validation> validations_;
  NamedPrograms annotations_;
};

}  // namespace keelson::policy
