#include "apps/controller_manager/volumes/protection/controller.h"

#include <algorithm>

#include "keelson/types/storage_v1.h"

#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/volumes/pods.h"

namespace keelson::controller_manager::volumes {
namespace {

constexpr std::string_view kAttributesClassIndex = "attributes class";

struct Protection {
  std::string finalizer;
  // Gives a plan that waits for what uses the object, or else has the checks that nothing does.
  Plan (*users)(const Object&, const View&);
};

bool needs_attention(const Object& object, const Protection& protection) {
  return object.is_deleting() == has_finalizer(object, protection.finalizer);
}

Result<Plan> protect(const Object& object, View& view, const Protection& protection) {
  if (!needs_attention(object, protection)) return Plan();
  Plan plan = object.is_deleting() ? protection.users(object, view) : Plan();
  if (!plan.waits().empty()) return plan;
  return plan.replace(object, with_finalizer(object, protection.finalizer, !object.is_deleting()));
}

Controller protector(std::string name, const Protection& protection,
                     std::vector<CacheOptions> caches) {
  return {.name = std::move(name),
          .resource = caches.front().query.resource,
          .reconcile = ObjectReconciler(protect, protection),
          .wanted = {needs_attention, protection},
          // So many claims share one list of their namespace's Pods.
          .concurrency = 256,
          .caches = std::move(caches)};
}

// The write is guarded by the volume's version, and the binder checks before it changes the phase.
Plan users_of_volume(const Object& volume, const View& /*view*/) {
  if (PersistentVolume(volume).status().phase() != "Bound") return {};
  return Plan().waiting_for(
      fmt::format("PersistentVolumeClaim {} to be deleted", claim_key_of(volume).text()));
}

// No kubelet starts a Pod with a claim that is being deleted, so only a scheduled Pod can have it.
bool holds_claim(const Object& object, const Object& claim) {
  const types::core_v1::Pod pod(object);
  if (pod.spec().node_name().empty() || !has_claim(object, claim)) return false;
  // In a foreground deletion, a Pod that its kubelet is done with waits for its ephemeral claim.
  const bool is_shut_down =
      object.is_deleting() && pod.metadata().deletion_grace_period_seconds(1) == 0;
  return !is_shut_down || std::ranges::any_of(pod.spec().volumes(), [&](auto volume) {
    return volume.persistent_volume_claim().claim_name() == claim.name();
  });
}

Plan users_of_claim(const Object& claim, const View& view) {
  Plan plan;
  for (const Object& pod : pods_with(claim, view)) {
    if (holds_claim(pod, claim))
      plan.waiting_for(fmt::format("Pod {} to be deleted", pod.key().text()));
  }
  return plan.require_none_listed(resources::pods(), claim.ns(), "uses the claim",
                                  {holds_claim, claim});
}

// Of a claim or a volume.
std::vector<std::string> attributes_classes_of(const Object& object) {
  const PersistentVolumeClaim claim(object);
  std::vector<std::string> names;
  for (const std::string_view name :
       {claim.spec().volume_attributes_class_name(),
        claim.status().current_volume_attributes_class_name(),
        claim.status().modify_volume_status().target_volume_attributes_class_name()}) {
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

bool has_attributes_class(const Object& object, const std::string& name) {
  return std::ranges::count(attributes_classes_of(object), name) > 0;
}

Plan users_of_attributes_class(const Object& attributes, const View& view) {
  Plan plan;
  for (const Resource& kind : {PersistentVolumeClaim::resource(), PersistentVolume::resource()}) {
    const std::vector<Object> users = view.find(kind, kAttributesClassIndex, attributes.name());
    if (!users.empty())
      plan.waiting_for(fmt::format("{} {} to stop using it", kind.kind, users[0].key().text()));
    plan.require_none_listed(kind, "", "uses the class",
                             {has_attributes_class, std::string(attributes.name())});
  }
  return plan;
}

}  // namespace

Controller volume_protection_controller() {
  return protector("pv-protection", {"kubernetes.io/pv-protection", users_of_volume},
                   {{.query = {.resource = PersistentVolume::resource()},
                     .fields = {"spec.claimRef", "status.phase"}}});
}

Controller claim_protection_controller() {
  return protector("pvc-protection", {"kubernetes.io/pvc-protection", users_of_claim},
                   {{.query = {.resource = PersistentVolumeClaim::resource()},
                     .fields = {"metadata.ownerReferences"}},
                    claim_user_cache({"metadata.deletionGracePeriodSeconds"})});
}

Controller attributes_class_protection_controller() {
  const Index index{.name = std::string(kAttributesClassIndex), .terms = attributes_classes_of};
  return protector(
      "volumeattributesclass-protection",
      {"kubernetes.io/vac-protection", users_of_attributes_class},
      {{.query = {.resource = types::storage_v1::VolumeAttributesClass::resource()},
        .fields = {"metadata.finalizers"}},
       {.query = {.resource = PersistentVolume::resource()},
        .indexes = {index},
        .fields = {"spec.volumeAttributesClassName"}},
       {.query = {.resource = PersistentVolumeClaim::resource()},
        .indexes = {index},
        .fields = {"spec.volumeAttributesClassName", "status.currentVolumeAttributesClassName",
                   "status.modifyVolumeStatus.targetVolumeAttributesClassName"}}});
}

}  // namespace keelson::controller_manager::volumes
