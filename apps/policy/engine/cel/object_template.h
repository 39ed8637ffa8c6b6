#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/cel/expression.h"

namespace keelson::policy {

// The `template` of a GeneratingPolicy: YAML documents whose strings may hold CEL between "((" and
// "))". Immutable.
class ObjectTemplate {
 public:
  static Result<ObjectTemplate> compile(const CelCompiler& compiler, const Field& written);

  // One object for each document.
  Result<std::vector<Value>> render(CelScope& scope) const;

 private:
  // A part of a string: a placeholder, or else plain text.
  struct Piece {
    std::string text;
    std::optional<cel::Program> program;
  };
  using Pieces = std::vector<Piece>;

  static Result<Pieces> compile_text(const CelCompiler& compiler, const Field& field,
                                     std::string_view text);
  static Result<Value> render_text(const Pieces& pieces, CelScope& scope);
  Result<> compile_strings(const CelCompiler& compiler, const Field& field, const Value& part);
  Result<Value> render_part(const Value& part, CelScope& scope) const;

  std::vector<Value> documents_;
  // The strings that hold a placeholder or an escape.
  std::map<std::string, Pieces, std::less<>> strings_;
};

}  // namespace keelson::policy
