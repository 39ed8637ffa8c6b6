#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/classic/guard.h"
#include "apps/policy/engine/pattern/pattern.h"

namespace keelson::policy {

// A pattern, anyPattern, deny or foreach, of a rule or of a foreach. Immutable.
class Check {
 public:
  // What the checks of one rule share.
  struct Subject {
    Variables& variables;
    const std::string& rule_name;
    const std::string& message;
  };

  Check() = default;
  static Result<Check> compile(const Field& owner, std::size_t nesting = 0);

  // Patterns are compared with `document`. Nothing when there was nothing to check.
  std::optional<Outcome> evaluate(const Subject& subject, const Value& document) const;

 private:
  // Compiled once unless it has variables.
  struct PatternTemplate {
    Template source;
    std::optional<Pattern> fixed;
  };
  struct Each;

  Result<> compile_patterns(const Field& owner);
  Outcome deny(const Subject& subject) const;
  Outcome match_patterns(const Subject& subject, const Value& document) const;
  std::optional<Outcome> for_each(const Subject& subject, const Value& document) const;

  std::optional<Conditions> deny_;
  std::vector<PatternTemplate> patterns_;
  bool any_pattern_ = false;
  std::vector<Each> loops_;
};

struct Check::Each {
  std::optional<Outcome> evaluate(const Subject& subject, const ElementLoop::Elements& elements,
                                  std::size_t index, const Value& document) const;

  ElementLoop loop;
  // Whether patterns are compared with the element. By default they are when it is a map.
  std::optional<bool> element_scope;
  Check check;
};

}  // namespace keelson::policy
