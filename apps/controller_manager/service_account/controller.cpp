#include "apps/controller_manager/service_account/controller.h"

namespace keelson::controller_manager {

Result<Plan> reconcile_default_account(const Object& ns, View& view) {
  const Object account = Object::make(resources::service_accounts(), ns.name(), "default");
  if (ns.is_deleting() || view.get(resources::service_accounts(), account.key())) return Plan();
  return Plan().create(account);
}

Controller service_account_controller() {
  const FieldSelector by_name({{.field = "metadata.name", .value = "default"}});
  return {.name = "serviceaccount",
          .resource = resources::namespaces(),
          .reconcile = ObjectReconciler(reconcile_default_account),
          .caches = {{.query = {.resource = resources::namespaces()}, .fields = {"metadata.name"}},
                     {.query = {.resource = resources::service_accounts(), .fields = by_name},
                      .fields = {"metadata.name"},
                      .may_widen = true}}};
}

}  // namespace keelson::controller_manager
