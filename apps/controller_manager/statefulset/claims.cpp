#include "apps/controller_manager/statefulset/claims.h"

#include <algorithm>

#include "apps/controller_manager/statefulset/ordinals.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::StatefulSet;
using types::core_v1::PersistentVolumeClaim;
using types::meta_v1::OwnerReference;

bool deletes_when_scaled(const Object& set) {
  return StatefulSet(set).spec().persistent_volume_claim_retention_policy().when_scaled() ==
         "Delete";
}

bool deletes_when_deleted(const Object& set) {
  return StatefulSet(set).spec().persistent_volume_claim_retention_policy().when_deleted() ==
         "Delete";
}

types::List<OwnerReference> owners_of(const Object& claim) {
  return PersistentVolumeClaim(claim).metadata().owner_references();
}

bool names(OwnerReference reference, const Object& owner) {
  return reference.api_version() == owner.api_version() && reference.kind() == owner.kind() &&
         reference.name() == owner.name();
}

// Whether an earlier object of the owner's name has the claim, which is then about to be collected.
bool belongs_to_predecessor(const Object& claim, const Object& owner) {
  return std::ranges::any_of(owners_of(claim), [&](OwnerReference reference) {
    return names(reference, owner) && reference.uid() != owner.uid();
  });
}

Object new_claim(const Object& set, PersistentVolumeClaim claim_template, const Key& key) {
  Object claim = Object(claim_template.value().without("status"))
                     .with({"apiVersion"}, "v1")
                     .with({"kind"}, "PersistentVolumeClaim")
                     .with({"metadata", "namespace"}, key.ns())
                     .with({"metadata", "name"}, key.name());
  for (const Member& label : StatefulSet(set).spec().selector().match_labels().members()) {
    claim = claim.with_label(label.name(), label.value.as_string());
  }
  const bool has_controller = std::ranges::any_of(
      owners_of(claim), [](OwnerReference reference) { return reference.controller(); });
  return deletes_when_deleted(set) && !has_controller ? claim.controlled_by(set) : claim;
}

}  // namespace

CacheOptions claim_cache() {
  return {.query = {.resource = PersistentVolumeClaim::resource()},
          .fields = {"metadata.ownerReferences"}};
}

bool create_claims(const Object& set, std::string_view pod_name, const View& view, Plan& plan) {
  const Object unborn = Object::make(resources::pods(), set.ns(), pod_name);
  bool are_usable = true;
  for (const auto claim_template : StatefulSet(set).spec().volume_claim_templates()) {
    const Key key(set.ns(), claim_name_of(claim_template, pod_name));
    const std::optional<Object> claim = view.get(PersistentVolumeClaim::resource(), key);
    if (!claim) {
      const std::string whose = fmt::format("Pod {} in StatefulSet {}", pod_name, set.name());
      plan.create(new_claim(set, claim_template, key))
          .with_events(
              {.success_reason = "SuccessfulCreate",
               .failure_reason = "FailedCreate",
               .failure_prefix =
                   fmt::format("create Claim {} for {} failed error: ", key.name(), whose),
               .success_message = fmt::format("create Claim {} {} success", key.name(), whose)});
      are_usable = false;
    } else if (claim->is_deleting() ||
               (deletes_when_scaled(set) && belongs_to_predecessor(*claim, unborn))) {
      plan.waiting_for(fmt::format("the old PersistentVolumeClaim {} to be gone", key.name()));
      are_usable = false;
      if (!claim->is_deleting()) continue;
      plan.warn(
          set, "FailedCreate",
          fmt::format("{}pvc {} is being deleted",
                      stateful_pod_events(set, "Create", pod_name).failure_prefix, key.name()));
    }
  }
  return are_usable;
}

void set_claim_owners(const Object& set, const Object& pod, bool is_scaled_away, ClaimEdits edits,
                      const View& view, Plan& plan) {
  const Object* by_policy = deletes_when_deleted(set) ? &set : nullptr;
  if (is_scaled_away && deletes_when_scaled(set)) by_policy = &pod;
  for (const auto claim_template : StatefulSet(set).spec().volume_claim_templates()) {
    const std::optional<Object> claim = view.get(PersistentVolumeClaim::resource(), set.ns(),
                                                 claim_name_of(claim_template, pod.name()));
    if (!claim || (by_policy == nullptr && owners_of(*claim).empty()) ||
        belongs_to_predecessor(*claim, set) || belongs_to_predecessor(*claim, pod)) {
      continue;
    }
    const auto is_ours = [&](OwnerReference reference) {
      return names(reference, set) || names(reference, pod);
    };
    const bool has_rival = std::ranges::any_of(owners_of(*claim), [&](OwnerReference reference) {
      return reference.controller() && !is_ours(reference);
    });
    if (has_rival && by_policy != nullptr) {
      plan.warn(set, "ConflictingController",
                fmt::format("PersistentVolumeClaim {} has another controller, so the retention "
                            "policy is ignored for it",
                            claim->name()));
    }
    const Object* owner = has_rival ? nullptr : by_policy;
    std::vector<Value> kept;
    bool has_owner = owner == nullptr || edits == ClaimEdits::release;
    for (const OwnerReference reference : owners_of(*claim)) {
      const bool is_right = owner != nullptr && names(reference, *owner);
      if (is_right || !is_ours(reference)) kept.push_back(reference.value());
      has_owner |= is_right && reference.controller();
    }
    if (has_owner && kept.size() == owners_of(*claim).size()) continue;
    Object wanted = kept.empty() ? claim->without({"metadata", "ownerReferences"})
                                 : claim->with({"metadata", "ownerReferences"}, Value::array(kept));
    if (!has_owner) wanted = wanted.controlled_by(*owner);
    // An owner reference can have a claim deleted, so it may not rest on a cache alone.
    if (plan.live_reads().empty()) plan.require_unchanged(set);
    plan.replace(*claim, wanted).with_events(stateful_pod_events(set, "Update", pod.name()));
  }
}

}  // namespace keelson::controller_manager
