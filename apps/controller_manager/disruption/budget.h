#pragma once

#include <vector>

#include "apps/controller_manager/disruption/scale.h"

// The status of a PodDisruptionBudget, by which the API server allows or refuses evictions. That
// server also applies unhealthyPodEvictionPolicy, from the same counts.
namespace keelson::controller_manager {

// What a budget's status rests on. A plain value.
struct BudgetInputs {
  static BudgetInputs read(const Object& budget, const View& view);

  std::vector<Object> pods;
  // It is empty for a budget that does not need it, and fails too when the selector is invalid.
  Result<OwnerScales> scales;
};

// Finds the budgets that may select a Pod, by that Pod's labels.
Index budget_label_index();

// `inputs` must have no unresolved owner. On any doubt, no disruption is allowed.
Plan plan_budget(const Object& budget, const BudgetInputs& inputs, const View& view);

}  // namespace keelson::controller_manager
