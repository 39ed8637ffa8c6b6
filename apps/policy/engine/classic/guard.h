#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/classic/conditions.h"
#include "apps/policy/engine/variables/context_entry.h"
#include "apps/policy/engine/variables/variables.h"

namespace keelson::policy {

// The result of a rule, or of a part of one.
struct Outcome {
  Status status = Status::pass;
  std::string message;

  static Outcome of(const Error& error) { return {Status::error, error.message()}; }
};

// The `context` and `preconditions` of a rule, a foreach or a target. Immutable.
class Guard {
 public:
  Guard() = default;
  static Result<Guard> compile(const Field& owner);

  // Declares the context and tests the preconditions. Returns the skip or the error, if evaluation
  // must stop here.
  std::optional<Outcome> enter(Variables& variables) const;

 private:
  std::vector<ContextEntry> context_;
  Conditions preconditions_;
};

// The `list` of a foreach, with its guard. Immutable.
class ElementLoop {
 public:
  struct Elements {
    Value list;
    bool untrusted = false;
  };

  ElementLoop() = default;
  static Result<ElementLoop> compile(const Field& loop, std::size_t nesting);

  // A value that is not a list counts as a list of one. Loops skip null elements.
  Result<Elements> elements(Variables& variables) const;
  // Binds the variables of one element, until the caller's Block ends, and enters the guard.
  std::optional<Outcome> enter(const Elements& elements, std::size_t index,
                               Variables& variables) const;

 private:
  JmesPath list_;
  Guard guard_;
  std::size_t nesting_ = 0;
};

}  // namespace keelson::policy
