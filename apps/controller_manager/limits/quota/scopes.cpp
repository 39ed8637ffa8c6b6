#include "apps/controller_manager/limits/quota/scopes.h"

#include <algorithm>

namespace keelson::controller_manager::limits {
namespace {

namespace core = types::core_v1;

struct QuotaScope {
  // `classes` are the object's, where an empty name stands for none.
  bool selects(std::initializer_list<std::string_view> classes) const {
    bool has_any = false;
    bool has_listed = false;
    bool has_unlisted = false;
    for (const std::string_view each : classes) {
      if (each.empty()) continue;
      has_any = true;
      (std::ranges::count(values, each, &Value::as_string) > 0 ? has_listed : has_unlisted) = true;
    }
    if (op == "In") return has_listed;
    if (op == "NotIn") return has_unlisted || !has_any;
    return op == "DoesNotExist" ? !has_any : has_any;
  }

  std::string_view name;
  std::string_view op = "Exists";
  std::span<const Value> values;
};

bool looks_at_other_namespaces(core::PodAffinityTerm term) {
  return !term.namespaces().empty() || term.namespace_selector().exists();
}

template <class Affinity>
bool has_cross_namespace_term(Affinity affinity) {
  return std::ranges::any_of(affinity.required_during_scheduling_ignored_during_execution(),
                             looks_at_other_namespaces) ||
         std::ranges::any_of(affinity.preferred_during_scheduling_ignored_during_execution(),
                             looks_at_other_namespaces,
                             &core::WeightedPodAffinityTerm::pod_affinity_term);
}

bool pod_matches(core::Pod pod, const QuotaScope& scope) {
  const core::PodSpec spec = pod.spec();
  if (scope.name == "Terminating") return spec.has_active_deadline_seconds();
  if (scope.name == "NotTerminating") return !spec.has_active_deadline_seconds();
  if (scope.name == "BestEffort") return pod.status().qos_class() == "BestEffort";
  if (scope.name == "NotBestEffort") return pod.status().qos_class() != "BestEffort";
  if (scope.name == "PriorityClass") return scope.selects({spec.priority_class_name()});
  return scope.name == "CrossNamespacePodAffinity" &&
         (has_cross_namespace_term(spec.affinity().pod_affinity()) ||
          has_cross_namespace_term(spec.affinity().pod_anti_affinity()));
}

// A claim that is changing its class counts for the old one and the new.
bool claim_matches(core::PersistentVolumeClaim claim, const QuotaScope& scope) {
  return scope.name == "VolumeAttributesClass" &&
         scope.selects(
             {claim.spec().volume_attributes_class_name(),
              claim.status().current_volume_attributes_class_name(),
              claim.status().modify_volume_status().target_volume_attributes_class_name()});
}

bool matches_scope(const Object& object, const QuotaScope& scope) {
  if (object.api_version() != "v1") return false;
  if (object.kind() == "Pod") return pod_matches(core::Pod(object), scope);
  return object.kind() == "PersistentVolumeClaim" &&
         claim_matches(core::PersistentVolumeClaim(object), scope);
}

}  // namespace

bool has_scopes(core::ResourceQuotaSpec quota) {
  return !quota.scopes().empty() || !quota.scope_selector().match_expressions().empty();
}

bool is_in_scope(const Object& object, core::ResourceQuotaSpec quota) {
  for (const std::string_view name : quota.scopes()) {
    if (!matches_scope(object, {.name = name})) return false;
  }
  return std::ranges::all_of(quota.scope_selector().match_expressions(), [&](auto expression) {
    return matches_scope(object, {.name = expression.scope_name(),
                                  .op = expression.operator_(),
                                  .values = expression.values().value().items()});
  });
}

FieldMask pod_scope_fields() {
  std::vector<std::string> paths = {"spec.activeDeadlineSeconds", "spec.priorityClassName",
                                    "status.qosClass"};
  for (const char* affinity : {"podAffinity", "podAntiAffinity"}) {
    for (const char* term : {"requiredDuringSchedulingIgnoredDuringExecution",
                             "preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm"}) {
      for (const char* field : {"namespaces", "namespaceSelector"})
        paths.push_back(fmt::format("spec.affinity.{}.{}.{}", affinity, term, field));
    }
  }
  return FieldMask::parse(std::vector<std::string_view>(paths.begin(), paths.end())).value();
}

FieldMask claim_scope_fields() {
  return {"spec.volumeAttributesClassName", "status.currentVolumeAttributesClassName",
          "status.modifyVolumeStatus.targetVolumeAttributesClassName"};
}

}  // namespace keelson::controller_manager::limits
