#include "apps/controller_manager/garbage_collector/controller.h"

#include <set>

#include "apps/controller_manager/garbage_collector/graph.h"
#include "apps/controller_manager/garbage_collector/plans.h"

namespace keelson::controller_manager {
namespace garbage {
namespace {

Result<Plan> reconcile_garbage(const Key& key, View& view, const Published<ServedKinds>& input) {
  const std::shared_ptr<const ServedKinds> kinds = view.read(input);
  const std::size_t slash = key.name().find('/');
  const ServedKind* kind = kinds->find(key.name().substr(0, slash));
  if (kind == nullptr || !kind->is_cached) return Plan();
  const auto object = view.get(kind->resource, key.ns(), key.name().substr(slash + 1));
  if (!object) return Plan();
  if (orphans_dependents(*object)) return plan_orphaning(*object, view, *kinds);
  if (awaits_dependents(*object)) return plan_foreground(*object, view, *kinds);
  return object->is_deleting() ? Plan() : plan_collection(*object, view, *kinds);
}

bool needs_a_run(const Object& object, const View& view, const ServedKinds& kinds) {
  if (object.is_deleting()) return orphans_dependents(object) || awaits_dependents(object);
  bool is_needed = false;
  for (const OwnerReference reference : owners_of(object)) {
    const Owner::State state = find_owner(view, kinds, object, reference).state;
    is_needed |= state != Owner::State::present && state != Owner::State::unreadable;
  }
  return is_needed;
}

void add_dependents(std::vector<Key>& keys, std::string_view uid, const View& view,
                    const ServedKinds& kinds) {
  for (const auto& [resource, object] : find_dependents(view, kinds, uid).found) {
    if (!object.is_deleting()) keys.push_back(garbage_key(*resource, object.key()));
  }
}

struct Watched {
  Resource resource;
  Published<ServedKinds> kinds;
};

std::vector<Key> keys_after(const Change& change, View& view, const Watched& watched) {
  const std::shared_ptr<const ServedKinds> kinds = view.read(watched.kinds);
  const Object& object = change.latest();
  std::vector<Key> keys;
  if (change.after && needs_a_run(object, view, *kinds))
    keys.push_back(garbage_key(watched.resource, object.key()));
  if (!change.after || awaits_dependents(object)) add_dependents(keys, object.uid(), view, *kinds);
  return keys;
}

// When a kind goes, or is read in another version, its watch ends and tells of no more deletions.
// So its objects' dependents become keys, which then follow the kind themselves.
std::vector<Key> keys_after_discovery(const ServedKinds* before, const ServedKinds& kinds,
                                      View& view) {
  if (before == nullptr) return {};
  std::set<const ServedKind*> ended;
  for (const auto& [name, owner] : before->owners) {
    const auto& [api_version, was] = owner;
    const ServedKind* kind = kinds.find(api_version, name);
    if (kind == nullptr || kind->resource != was.resource) ended.insert(&was);
  }
  if (ended.empty()) return {};
  std::vector<Key> keys;
  for (const ServedKind& kind : kinds.deletable) {
    if (!kind.is_cached || !is_readable(view, kind.resource)) continue;
    for (const Object& object : view.list(kind.resource)) {
      for (const OwnerReference owner : owners_of(object)) {
        if (ended.contains(before->find(owner.api_version(), owner.kind())))
          keys.push_back(garbage_key(kind.resource, object.key()));
      }
    }
  }
  return keys;
}

}  // namespace
}  // namespace garbage

Key garbage_key(const Resource& resource, const Key& key) {
  return Key(key.ns(), resource.qualified_name().append("/").append(key.name()));
}

Controller garbage_collector(const Published<ServedKinds>& kinds) {
  Controller controller{.name = std::string(kGarbageCollector),
                        .reconcile = KeyReconciler(garbage::reconcile_garbage, kinds),
                        .input_triggers = {InputTrigger(kinds, garbage::keys_after_discovery)}};
  const std::shared_ptr<const ServedKinds> latest = kinds.latest();
  for (const ServedKind& kind : latest->deletable) {
    if (!kind.is_cached) continue;
    controller.caches.push_back(garbage::graph_cache(kind.resource));
    controller.triggers.push_back(
        {kind.resource, {garbage::keys_after, garbage::Watched{kind.resource, kinds}}});
  }
  return controller;
}

}  // namespace keelson::controller_manager
