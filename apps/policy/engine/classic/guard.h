#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/classic/conditions.h"
#include "apps/policy/engine/variables/context_entry.h"
#include "apps/policy/engine/variables/variables.h"

namespace keelson::policy {

// What a rule, or a part of one, came to.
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

  // Declares the context and tests the preconditions. It gives the skip or error that stops here.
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
    bool foreign = false;
  };

  ElementLoop() = default;
  static Result<ElementLoop> compile(const Field& loop, std::size_t nesting);

  // What is not a list is a list of itself. Loops pass over null elements.
  Result<Elements> elements(Variables& variables) const;
  // Names one element, within the caller's Block, and enters the guard.
  std::optional<Outcome> enter(const Elements& elements, std::size_t index,
                               Variables& variables) const;

 private:
  JmesPath list_;
  Guard guard_;
  std::size_t nesting_ = 0;
};

}  // namespace keelson::policy
