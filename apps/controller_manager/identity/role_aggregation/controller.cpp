#include "apps/controller_manager/identity/role_aggregation/controller.h"

#include <algorithm>
#include <set>

#include "keelson/types/rbac_v1.h"
#include "keelson/value/json.h"

namespace keelson::controller_manager::identity {
namespace {

using types::rbac_v1::ClusterRole;

bool is_aggregated(const Object& role) { return ClusterRole(role).aggregation_rule().exists(); }

// In the order of the selectors, then of the roles' names, and each rule once.
Result<std::vector<Value>> aggregated_rules(const Object& role, const View& view) {
  std::vector<Value> rules;
  std::set<std::string> seen;
  for (const auto each : ClusterRole(role).aggregation_rule().cluster_role_selectors()) {
    KEELSON_TRY(const LabelSelector selector, LabelSelector::from_value(each.value()));
    for (const Object& source : view.list(ClusterRole::resource(), {}, selector)) {
      if (source.name() == role.name()) continue;
      for (const auto rule : ClusterRole(source).rules()) {
        if (seen.insert(to_json(rule.value())).second) rules.push_back(rule.value());
      }
    }
  }
  return rules;
}

Result<Plan> reconcile_aggregated_role(const Object& role, View& view) {
  if (!is_aggregated(role)) return Plan();
  const Result<std::vector<Value>> rules = aggregated_rules(role, view);
  if (!rules) return Plan().warn(role, "InvalidSelector", rules.error().message());
  if (std::ranges::equal(*rules, ClusterRole(role).rules().value().items())) return Plan();
  // Like the original it applies, so that either program can take back what the other granted. The
  // version keeps it from a role that has just stopped being aggregated, or has been deleted.
  const Object guarded = Object::make(ClusterRole::resource(), "", role.name())
                             .with({"metadata", "uid"}, role.uid())
                             .with({"metadata", "resourceVersion"}, role.resource_version());
  return Plan().apply(rules->empty() ? guarded : guarded.with({"rules"}, Value::array(*rules)));
}

}  // namespace

Controller role_aggregation_controller() {
  return {.name = "clusterrole-aggregation",
          .resource = ClusterRole::resource(),
          .reconcile = ObjectReconciler(reconcile_aggregated_role),
          .wanted = is_aggregated,
          .concurrency = 5,
          .caches = {{.query = {.resource = ClusterRole::resource()},
                      .fields = {"metadata.labels", "aggregationRule", "rules"}}}};
}

}  // namespace keelson::controller_manager::identity
