#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"
#include "keelson/client/api_resources.h"

// What the garbage collector and the namespace controller know of the cluster's kinds.
namespace keelson::controller_manager {

// A resource whose objects can be listed and deleted, in its preferred version.
struct ServedKind {
  Resource resource;
  // Events are not, as they are many and change often. What is not cached can be deleted as a
  // collection.
  bool is_cached = false;
  // Discovery fails for its group, so requests for it probably do too.
  bool is_failing = false;
};

// A plain value.
struct ServedKinds {
  static ServedKinds from(std::shared_ptr<const ApiResources> discovered);

  // By a name such as "replicasets.apps". nullptr when there is none.
  const ServedKind* find(std::string_view qualified_name) const;
  // The kind that an owner reference names, or nullptr when that version of it is not served.
  const ServedKind* find(std::string_view api_version, std::string_view kind) const;

  std::shared_ptr<const ApiResources> discovered = std::make_shared<const ApiResources>();
  std::vector<ServedKind> deletable;
  // Every version of every kind, also of those that cannot be deleted: by kind, its apiVersion and
  // what it is read as.
  std::multimap<std::string, std::pair<std::string, ServedKind>, std::less<>> owners;
  // Owners whose kind was a CRD's and is no longer served, by their UID.
  struct LostOwner {
    std::string api_version;
    std::string kind;
    std::string crd;
    bool namespaced = true;
  };
  std::map<std::string, LostOwner, std::less<>> lost_owners;
};

// Keeps only the identity, the finalizers and the owners. A kind that cannot be watched does not
// make the program unready.
CacheOptions metadata_cache(const Resource& resource);

}  // namespace keelson::controller_manager
