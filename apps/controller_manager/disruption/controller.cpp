#include "apps/controller_manager/disruption/controller.h"

#include "keelson/types/policy_v1.h"

#include "apps/controller_manager/disruption/budget.h"
#include "apps/controller_manager/disruption/disruption_target.h"

namespace keelson::controller_manager {
namespace {

// It calls out only to read the scale of owners such as custom resources, which cannot be watched.
Task<Result<Plan>> reconcile_budget(Key key, View view, Client client) {
  const auto budget = view.get(types::policy_v1::PodDisruptionBudget::resource(), key);
  if (!budget) co_return Plan();
  BudgetInputs inputs = BudgetInputs::read(*budget, view);
  if (inputs.scales && !inputs.scales->unresolved.empty())
    inputs.scales = co_await resolve_scales(*inputs.scales, client);
  co_return plan_budget(*budget, inputs, view);
}

}  // namespace

std::vector<Controller> disruption_controllers() {
  const Resource& budgets = types::policy_v1::PodDisruptionBudget::resource();
  std::vector<CacheOptions> caches = owner_caches();
  caches.push_back({.query = {.resource = budgets}, .indexes = {budget_label_index()}});
  caches.push_back({.query = {.resource = resources::pods()},
                    .indexes = {label_index()},
                    .fields = {"metadata.labels", "metadata.ownerReferences",
                               "status.conditions[type=Ready].status"}});
  return {{.name = "disruption",
           .resource = budgets,
           .reconcile = AsyncReconciler(reconcile_budget),
           .caches = std::move(caches)},
          disruption_target_controller()};
}

}  // namespace keelson::controller_manager
