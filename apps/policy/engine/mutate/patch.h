#pragma once

#include <optional>
#include <vector>

#include "apps/policy/engine/classic/guard.h"
#include "apps/policy/engine/mutate/json_patch_template.h"

namespace keelson::policy {

// A patchStrategicMerge, patchesJson6902 or foreach, of a rule or of a foreach. Immutable.
class Patch {
 public:
  Patch() = default;
  // It patches either the request's object or a target.
  static Result<Patch> compile(const Field& owner, bool of_target, std::size_t nesting = 0);

  Result<Value> apply(Value object, Variables& variables) const;

 private:
  struct Each;
  class Series;

  // Fills in the variables. They do not depend on what the patches of the same loop do.
  Result<> render(Variables& variables, Series& series) const;

  std::optional<Template> merge_;
  std::optional<JsonPatchTemplate> operations_;
  std::vector<Each> loops_;
  // Whether each loop sees in `request.object` what the one before it did.
  bool updates_request_ = false;
};

struct Patch::Each {
  Result<> render(const ElementLoop::Elements& elements, Variables& variables,
                  Series& series) const;

  ElementLoop loop;
  bool descending = false;
  Patch patch;
};

}  // namespace keelson::policy
