#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "apps/policy/engine/variables/template.h"

namespace keelson::policy {

// patchesJson6902: YAML text with variables. It is parsed before they are filled in, so that no
// value can add an operation or lead a path elsewhere. Immutable.
class JsonPatchTemplate {
 public:
  JsonPatchTemplate() = default;
  static Result<JsonPatchTemplate> compile(std::string_view text);

  // The list of operations.
  Result<Value> render(Variables& variables) const;

 private:
  struct Filling {
    Text::Substitution whole;
    // Only for a variable in a `path` or a `from`.
    Text::Pieces pieces;
  };
  using Substitutions = std::span<const Filling>;

  Value fill(const Value& node, Substitutions substitutions, bool is_pointer) const;
  Value fill_text(std::string_view text, Substitutions substitutions, bool is_pointer) const;

  Text text_;
  // With a marker for each variable.
  Value parsed_;
  // Whether a quotation mark comes before each variable.
  std::vector<bool> quoted_;
  // Whether each variable is in a `path` or a `from`.
  std::vector<bool> in_pointer_;
};

}  // namespace keelson::policy
