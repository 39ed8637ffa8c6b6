#pragma once

#include <optional>
#include <vector>

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/background/sight.h"

namespace keelson::policy::serve {

// Why an errand runs for a trigger now, going by the ledger and by what its key remembers. It lasts
// as long as the sight.
struct Turn {
  // Nothing when the key's rule or trigger is gone.
  static Result<std::optional<Turn>> of(const Key& key, Sight& sight);

  bool is_due() const { return write || is_pass; }
  // For when there is nothing to do: it keeps the key's memory for as long as that is needed.
  Plan rest() const;
  // Marks the turn as taken, once the plan has been carried out.
  Plan& finish(Plan& plan) const;
  Result<std::vector<RuleResult>> run(Sight& sight, Operation operation) const;
  // Tells of the errors among the results, and gives whether there were any.
  bool warn_of_errors(Plan& plan, const std::vector<RuleResult>& results) const;

  const Errand* errand;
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

// The keys that a change to an object of the duty's resource brings into being.
std::vector<Key> errand_keys(const Change& change, View& view, const Duty& duty, RuleType type);

// The errand's progress, given its triggers and what each one's key remembers.
Progress progress_of(const Errand& errand, const std::vector<std::pair<Object, Value>>& triggers);

}  // namespace keelson::policy::serve
