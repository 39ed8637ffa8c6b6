#pragma once

#include <optional>
#include <vector>

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/background/reconcile_context.h"

namespace keelson::policy::serve {

// Why a rule binding runs for a trigger now, going by the checkpoint and by what its key remembers.
// It lasts as long as the context.
struct RuleRun {
  // Nothing when the key's rule or trigger is gone.
  static Result<std::optional<RuleRun>> of(const Key& key, ReconcileContext& context);

  bool is_due() const { return write || is_pass; }
  // The plan for when there is nothing to do. It keeps the key, and so its memory, for as long as
  // the checkpoint needs that.
  Plan rest() const;
  // The plan for a trigger that cannot match as it is. It is not fetched.
  Plan pass_over() const;
  // Marks the write or the pass as handled, once the plan has been carried out.
  Plan& finish(Plan& plan) const;
  Result<std::vector<RuleResult>> run(ReconcileContext& context, Operation operation) const;
  // Tells of the errors among the results, and gives whether there were any.
  bool warn_of_errors(Plan& plan, const std::vector<RuleResult>& results) const;

  const RuleBinding* binding;
  // As it is cached.
  Object trigger;
  Value memory;
  std::int64_t second = 0;
  Duration period{};
  // The trigger's last write, if that has yet to be handled.
  std::optional<Operation> write;
  // The rule covers existing objects, and is new, or has not run for a period.
  bool is_pass = false;
};

// The binding's progress, given the triggers that were written or created lately or are pending,
// and what each one's key remembers. `newest` has the last write and the last creation among all
// objects of their kind, which need not match.
Progress progress_of(const RuleBinding& binding,
                     const std::vector<std::pair<Object, Value>>& triggers, const Progress& newest);

}  // namespace keelson::policy::serve
