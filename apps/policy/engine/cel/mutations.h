#pragma once

#include <string>
#include <vector>

#include "apps/policy/engine/cel/expression.h"

namespace keelson::policy {

// The `mutations` of any kind that has them. Immutable.
class Mutations {
 public:
  Mutations() = default;
  // `template_path` is where a controller has its Pod template, for a rule of autogen.
  static Result<Mutations> compile(const CelCompiler& compiler, const Field& mutations,
                                   std::string_view template_path = {});

  // Applies the mutations in order to the scope's object. Each sees the result of the one before as
  // `object`.
  Result<Value> apply(CelScope& scope) const;

 private:
  struct Mutation {
    cel::Program program;
    bool is_json_patch = false;
    // Where in the object its configuration applies.
    std::string path;

    Result<Value> apply(CelScope& scope) const;
  };

  std::vector<Mutation> mutations_;
};

}  // namespace keelson::policy
