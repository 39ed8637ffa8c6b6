#include "apps/controller_manager/garbage_collector/graph.h"

#include <algorithm>

namespace keelson::controller_manager::garbage {
namespace {

constexpr std::string_view kOwnerIndex = "owner";
constexpr std::string_view kUidIndex = "uid";

// An index keeps a term of this length without an allocation. What is found is checked in full.
std::string term_of(std::string_view uid) {
  constexpr std::size_t kLength = 14;
  return std::string(uid.substr(uid.size() - std::min(uid.size(), kLength)));
}

std::vector<std::string> owner_terms(const Object& object) {
  std::vector<std::string> terms;
  for (const OwnerReference owner : owners_of(object)) {
    std::string term = term_of(owner.uid());
    if (std::ranges::count(terms, term) == 0) terms.push_back(std::move(term));
  }
  return terms;
}

// Objects share 4,096 terms, since a term for each would add a seventh to the memory of a Pod.
std::string uid_term_of(std::string_view uid) {
  return std::to_string(std::hash<std::string_view>()(uid) % 4096);
}

std::vector<std::string> uid_terms(const Object& object) { return {uid_term_of(object.uid())}; }

}  // namespace

bool has_finalizer(const Object& object, std::string_view finalizer) {
  return std::ranges::count(object.metadata()["finalizers"].items(), finalizer, &Value::as_string) >
         0;
}

bool awaits_dependents(const Object& object) {
  return object.is_deleting() && has_finalizer(object, kForegroundFinalizer);
}

bool orphans_dependents(const Object& object) {
  return object.is_deleting() && has_finalizer(object, kOrphanFinalizer);
}

bool is_readable(const View& view, const Resource& resource) {
  return view.state(resource).value_or(Cache::State::loading) != Cache::State::loading;
}

CacheOptions graph_cache(const Resource& resource) {
  CacheOptions cache = metadata_cache(resource);
  cache.indexes = {{.name = std::string(kOwnerIndex), .terms = owner_terms},
                   {.name = std::string(kUidIndex), .terms = uid_terms}};
  return cache;
}

Owner find_owner(const View& view, const ServedKinds& kinds, const Object& dependent,
                 OwnerReference reference) {
  Owner owner{.reference = reference,
              .kind = kinds.find(reference.api_version(), reference.kind())};
  if (owner.kind == nullptr) {
    const auto lost = kinds.lost_owners.find(reference.uid());
    if (lost != kinds.lost_owners.end() && lost->second.kind == reference.kind() &&
        lost->second.api_version == reference.api_version() &&
        !(lost->second.namespaced && dependent.ns().empty())) {
      owner.state = Owner::State::absent;
      owner.lost_crd = lost->second.crd;
    }
    return owner;
  }
  const Resource& resource = owner.kind->resource;
  if (resource.namespaced && dependent.ns().empty()) return owner;
  owner.key = Key(resource.namespaced ? dependent.ns() : "", reference.name());
  owner.state = Owner::State::absent;
  if (!owner.kind->is_cached) return owner;
  // If the cache cannot be read, this makes the runtime call again when it can.
  const std::optional<Object> cached = view.get(resource, owner.key);
  if (!is_readable(view, resource)) {
    owner.state = Owner::State::unreadable;
  } else if (cached && cached->uid() == reference.uid()) {
    owner.object = cached;
    owner.state = awaits_dependents(*cached) ? Owner::State::waiting : Owner::State::present;
  }
  return owner;
}

bool is_in_another_namespace(const View& view, const Owner& owner, const Object& dependent) {
  if (owner.object || owner.kind == nullptr || !owner.kind->is_cached) return false;
  const std::string_view uid = owner.reference.uid();
  return owner.kind->resource.namespaced &&
         std::ranges::any_of(view.find(owner.kind->resource, kUidIndex, uid_term_of(uid)),
                             [&](const Object& found) {
                               return found.uid() == uid && found.ns() != dependent.ns();
                             });
}

Dependents find_dependents(const View& view, const ServedKinds& kinds, std::string_view uid) {
  Dependents dependents;
  const std::string term = term_of(uid);
  for (const ServedKind& kind : kinds.deletable) {
    if (!kind.is_cached) continue;
    if (!is_readable(view, kind.resource)) {
      dependents.is_complete = false;
      continue;
    }
    for (const Object& object : view.find(kind.resource, kOwnerIndex, term)) {
      for (const OwnerReference owner : owners_of(object)) {
        if (owner.uid() != uid) continue;
        dependents.found.push_back({&kind.resource, object});
        break;
      }
    }
  }
  return dependents;
}

}  // namespace keelson::controller_manager::garbage
