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
  using Substitutions = std::span<const Text::Substitution>;

  Value fill(const Value& node, Substitutions substitutions, bool is_pointer) const;
  Value fill_text(std::string_view text, Substitutions substitutions, bool is_pointer) const;

  Text text_;
  // With a marker for each variable.
  Value parsed_;
  // Whether a quotation mark comes before each variable.
  std::vector<bool> quoted_;
};

}  // namespace keelson::policy
