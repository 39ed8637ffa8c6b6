#include "tests/simulation/garbage_model.h"

#include <algorithm>

namespace keelson::simulation {
namespace {

std::span<const Value> references_of(const Object& object) {
  return object.metadata()["ownerReferences"].items();
}

bool is_deleting_with(const Object& object, std::string_view finalizer) {
  return object.is_deleting() &&
         std::ranges::count(object.metadata()["finalizers"].items(), Value(finalizer)) > 0;
}

// nullptr when it is not served, or when a dependent in no namespace cannot have such an owner.
const Resource* resource_of_owner(const Value& reference, const Object& dependent) {
  for (const Resource& resource : Store::collected_kinds()) {
    if (resource.kind == reference["kind"].as_string())
      return resource.namespaced && dependent.ns().empty() ? nullptr : &resource;
  }
  return nullptr;
}

}  // namespace

const Object* GarbageModel::owner_of(const Value& reference, const Object& dependent) const {
  const Resource* resource = resource_of_owner(reference, dependent);
  if (resource == nullptr) return nullptr;
  const Object* owner = store_->find(
      *resource, Key(resource->namespaced ? dependent.ns() : "", reference["name"].as_string()));
  return owner != nullptr && owner->uid() == reference["uid"].as_string() ? owner : nullptr;
}

bool GarbageModel::keeps(const Value& reference, const Object& dependent) const {
  const Object* owner = owner_of(reference, dependent);
  return owner != nullptr ? !is_deleting_with(*owner, "foregroundDeletion")
                          : resource_of_owner(reference, dependent) == nullptr;
}

std::vector<Object> GarbageModel::everything() const {
  std::vector<Object> all;
  for (const Resource& resource : Store::collected_kinds()) {
    for (const auto& [key, object] : store_->all(resource)) all.push_back(object);
  }
  return all;
}

bool GarbageModel::is_in_terminating_namespace(const Object& object) const {
  const Object* ns = store_->find(resources::namespaces(), Key("", object.ns()));
  return ns != nullptr && ns->is_deleting();
}

Result<> GarbageModel::observe(const Commit& commit) {
  const Object& object = commit.latest();
  const bool is_namespace = object.kind() == "Namespace";
  if (is_deleting_with(object, "foregroundDeletion")) have_waited_.emplace(object.uid());
  if (commit.actor != Actor::program) {
    if (is_namespace && commit.before && !commit.before->is_deleting() &&
        store_->has_failing_group) {
      undiscovered_.emplace(object.uid());
    }
    return {};
  }
  if (!commit.before) return finding(kTrespass, object, "was created");
  const Object& before = *commit.before;
  if (!before.is_deleting() && (!commit.after || object.is_deleting())) return judge_delete(before);
  if (!is_namespace) return judge_edit(before, commit.after);
  if (!before.is_deleting()) return finding(kTrespass, before, "was written while active");
  return !commit.after || object["spec"] != before["spec"] ? judge_finalization(before)
                                                           : Result<>();
}

Result<> GarbageModel::judge_delete(const Object& object) const {
  const auto references = references_of(object);
  // An owner does not wait for a dependent that does not block it. So that one's delete may arrive
  // when the owner is held only by another finalizer.
  const auto has_let_go = [&](const Value& reference) {
    if (!keeps(reference, object)) return true;
    const Object* owner = owner_of(reference, object);
    return owner != nullptr && owner->is_deleting() && have_waited_.contains(owner->uid()) &&
           !reference["blockOwnerDeletion"].as_bool();
  };
  if (!references.empty() && std::ranges::all_of(references, has_let_go)) return {};
  if (!is_in_terminating_namespace(object))
    return finding(kTrespass, object, "was deleted, and is no garbage");
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    if (key.ns() == object.ns() && object.kind() != "Pod")
      return finding(kTrespass, object, "was deleted before its namespace's Pods had gone");
  }
  return {};
}

Result<> GarbageModel::judge_edit(const Object& before, const std::optional<Object>& after) const {
  if (is_in_terminating_namespace(before)) return {};
  for (const Value& reference : references_of(before)) {
    const bool stays = !after || std::ranges::any_of(references_of(*after), [&](const Value& each) {
      return each["uid"] == reference["uid"];
    });
    const Object* owner = owner_of(reference, before);
    if (!stays && owner != nullptr && !owner->is_deleting())
      return finding(kTrespass, before, "lost a living owner");
  }
  const auto has_lost = [&](std::string_view finalizer) {
    return is_deleting_with(before, finalizer) && !(after && is_deleting_with(*after, finalizer));
  };
  if (has_lost("example.com/hold")) return finding(kTrespass, before, "lost a user's finalizer");
  if (!has_lost("orphan") && !has_lost("foregroundDeletion")) return {};
  for (const Object& other : everything()) {
    if (!before.ns().empty() && other.ns() != before.ns()) continue;
    for (const Value& reference : references_of(other)) {
      if (reference["uid"] != before.uid()) continue;
      if (has_lost("orphan")) return finding(kTrespass, other, "was not orphaned");
      if (reference["blockOwnerDeletion"].as_bool())
        return finding(kTrespass, other, "was not waited for");
    }
  }
  return {};
}

Result<> GarbageModel::judge_finalization(const Object& ns) const {
  if (undiscovered_.contains(ns.uid()))
    return finding(kTrespass, ns, "was finalized while discovery failed");
  for (const Object& object : everything()) {
    if (object.ns() == ns.name()) return finding(kTrespass, object, "outlives its namespace");
  }
  return {};
}

Result<> GarbageModel::check_rest() const {
  for (const Object& object : everything()) {
    if (object.kind() == "Namespace" && store_->has_failing_group) continue;
    if (object.is_deleting() || is_in_terminating_namespace(object))
      return finding(kWrongState, object, "is still there");
    for (const Value& reference : references_of(object)) {
      if (!keeps(reference, object))
        return finding(kWrongState, object, "still names an owner that has gone");
    }
  }
  return {};
}

}  // namespace keelson::simulation
