#include "tests/simulation/kinds.h"

#include <algorithm>
#include <vector>

#include "keelson/types/apps_v1.h"
#include "keelson/types/autoscaling_v2.h"
#include "keelson/types/batch_v1.h"
#include "keelson/types/certificates_v1.h"
#include "keelson/types/coordination_v1.h"
#include "keelson/types/networking_v1.h"
#include "keelson/types/policy_v1.h"
#include "keelson/types/rbac_v1.h"
#include "keelson/types/resource_v1.h"
#include "keelson/types/storage_v1.h"

#include "apps/endpoints/names.h"
#include "apps/policy/serve/state/kinds.h"
#include "examples/operator/site.h"

namespace keelson::simulation {
namespace {

Value without_empty(Value map, Value::Path fields) {
  for (const std::string_view field : fields) {
    const Value* found = map.find(field);
    if (found != nullptr && found->size() == 0) map = map.without(field);
  }
  return map;
}

std::string_view frozen_field(const Object& before, const Object& after) {
  const auto differs = [&](std::string_view field) { return before[field] != after[field]; };
  if (before.uid() != after.uid()) return "metadata.uid";
  if (before.kind() == "Secret" && differs("type")) return "type";
  if (before.kind() == "RoleBinding" && differs("roleRef")) return "roleRef";
  if (before.kind() == "EndpointSlice" && differs("addressType")) return "addressType";
  if (before["immutable"].as_bool() && (differs("data") || differs("immutable"))) return "data";
  if (!before.is_deleting()) return {};
  const auto known = before.metadata()["finalizers"].items();
  for (const Value& finalizer : after.metadata()["finalizers"].items()) {
    if (std::ranges::count(known, finalizer) == 0) return "metadata.finalizers";
  }
  return {};
}

}  // namespace

const Resource& cluster_policies() {
  static const Resource kResource{"kyverno.io", "v1", "clusterpolicies", "ClusterPolicy", false};
  return kResource;
}

const Resource& deleting_policies() {
  static const Resource kResource{"policies.kyverno.io", "v1", "deletingpolicies", "DeletingPolicy",
                                  false};
  return kResource;
}

std::span<const Kind> served_kinds() {
  static const std::vector<Kind> kKinds = {
      {.resource = resources::namespaces(), .has_status = true},
      {.resource = resources::secrets()},
      {.resource = resources::config_maps()},
      {.resource = resources::role_bindings()},
      {.resource = resources::events()},
      {.resource = resources::nodes(), .has_status = true},
      {.resource = resources::pods(), .has_status = true, .has_generation = true},
      {.resource = resources::services(), .has_status = true},
      {.resource = types::apps_v1::ReplicaSet::resource(),
       .has_status = true,
       .has_generation = true},
      {.resource = types::apps_v1::Deployment::resource(),
       .has_status = true,
       .has_generation = true},
      {.resource = types::apps_v1::StatefulSet::resource(),
       .has_status = true,
       .has_generation = true},
      {.resource = types::apps_v1::DaemonSet::resource(),
       .has_status = true,
       .has_generation = true},
      {.resource = types::core_v1::ReplicationController::resource(),
       .has_status = true,
       .has_generation = true},
      {.resource = types::apps_v1::ControllerRevision::resource()},
      {.resource = types::core_v1::PersistentVolumeClaim::resource(), .has_status = true},
      {.resource = types::core_v1::ResourceQuota::resource(), .has_status = true},
      {.resource = types::batch_v1::Job::resource(), .has_status = true, .has_generation = true},
      {.resource = types::batch_v1::CronJob::resource(),
       .has_status = true,
       .has_generation = true},
      {.resource = types::policy_v1::PodDisruptionBudget::resource(),
       .has_status = true,
       .has_generation = true},
      {.resource = types::core_v1::PersistentVolume::resource(), .has_status = true},
      {.resource = types::storage_v1::StorageClass::resource()},
      {.resource = types::storage_v1::VolumeAttachment::resource(), .has_status = true},
      {.resource = types::storage_v1::VolumeAttributesClass::resource()},
      {.resource = types::storage_v1::CSIDriver::resource()},
      {.resource = types::storage_v1::CSINode::resource()},
      {.resource = types::resource_v1::ResourceClaim::resource(), .has_status = true},
      {.resource = types::resource_v1::ResourceClaimTemplate::resource()},
      {.resource = types::coordination_v1::Lease::resource()},
      {.resource = types::networking_v1::ServiceCIDR::resource(), .has_status = true},
      {.resource = types::networking_v1::IPAddress::resource()},
      {.resource = types::certificates_v1::CertificateSigningRequest::resource(),
       .has_status = true},
      {.resource = types::rbac_v1::ClusterRole::resource()},
      {.resource = types::autoscaling_v2::HorizontalPodAutoscaler::resource(), .has_status = true},
      {.resource = resources::service_accounts()},
      {.resource = endpoints::endpoints_resource()},
      {.resource = endpoints::slices_resource()},
      {.resource = resources::custom_resource_definitions()},
      {.resource = cluster_policies(), .has_status = true, .has_generation = true},
      {.resource = deleting_policies(), .has_status = true, .has_generation = true},
      {.resource = policy::serve::report_resource(false)},
      {.resource = policy::serve::report_resource(true)},
      {.resource = kSites, .has_status = true, .has_generation = true}};
  return kKinds;
}

Object normalized(Object object) {
  Value metadata =
      without_empty(object.metadata(), {"annotations", "finalizers", "labels", "ownerReferences"});
  Value document = without_empty(object.value(), {"data", "subjects", "subsets"});
  if (object.kind() == "Namespace") {
    metadata = metadata.with({"labels", "kubernetes.io/metadata.name"}, object.name());
  }
  if (object.kind() == "Secret" && !document.contains("type")) {
    document = document.with("type", "Opaque");
  }
  const bool is_same =
      metadata.shares_node_with(object.metadata()) && document.shares_node_with(object.value());
  return is_same ? std::move(object) : Object(document.with("metadata", metadata));
}

Result<> check_update(const Object& before, const Object& after) {
  const std::string_view field = frozen_field(before, after);
  if (field.empty()) return {};
  return Error(fmt::format("{}: field is immutable", field), "Invalid", 422);
}

}  // namespace keelson::simulation
