#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keelson/api/object.h"
#include "keelson/api/selector.h"

#include "apps/replicate/patterns.h"
#include "apps/replicate/record.h"
#include "apps/replicate/selection.h"

namespace keelson::replicate {

// What a user's annotations on one object ask for. A plain value.
struct Intent {
  bool pushes = false;
  Patterns to;
  std::optional<LabelSelector> to_matching;
  // The name of the replicas that it pushes.
  std::string replica_name;
  AnnotationSelection annotations;
  bool strip_labels = false;
  bool keep_owners = false;

  bool allows_pulls = false;
  Patterns allowed_namespaces;

  // These hold for pushing and pulling alike.
  Patterns not_to;
  KeySelection keys;
  bool cleanup = true;

  bool pulls = false;
  // The source to pull from. Empty also when replicate-from does not parse.
  std::optional<Key> from;
  KeySelection from_keys;

  // The first annotation that does not parse. While there is one, no replica is removed.
  std::string problem;
  // An annotation that limits what is copied, or where to, does not parse. Nothing is copied then,
  // since a guess could leak data.
  bool is_frozen = false;

  bool is_source() const { return pushes || allows_pulls; }
};

// All that the cache knows of an object beside its identity. A plain value.
struct Traits {
  // Null when the object has none of the annotations that users write, as on most replicas.
  std::shared_ptr<const Intent> intent;
  std::optional<Record> record;
  // The object came from a backup or another cluster, so its record is not trusted until a live
  // source confirms it.
  bool is_restored = false;
  // The source's version, on a replica that only kubernetes-replicator has written.
  std::optional<std::string> peer_version;
  // Of a source: its creationTimestamp.
  std::string created;
  // See find_near_miss().
  std::string near_miss;
};

// The cache's projection: an identity, with Traits attached if it has to do with replication.
Object project(const Object& object);
// Both read a projected object.
const Traits& traits_of(const Object& cached);
const Intent& intent_of(const Object& cached);

}  // namespace keelson::replicate
