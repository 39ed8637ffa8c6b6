#pragma once

#include <cstdint>
#include <optional>

#include "keelson/api/object.h"
#include "keelson/base/time.h"

#include "apps/replicate/content.h"
#include "apps/replicate/merge.h"

namespace keelson::replicate {

enum class Origin : std::uint8_t {
  created,
  // kubernetes-replicator pushed it.
  adopted,
  // Someone else's object, onto which a source pushes.
  merged,
  // Someone else's object, which asks for a source.
  pulled,
};

// The bookkeeping annotation on a replica: which source it follows, and which of its parts came
// from there. A plain value.
struct Record {
  Key source;
  Origin origin = Origin::created;
  ManagedKeys content;
  ManagedKeys labels;
  ManagedKeys annotations;
  bool cleanup = true;

  // Only such an object is ever deleted.
  bool owns_object() const { return origin == Origin::created || origin == Origin::adopted; }
  bool operator==(const Record&) const = default;
};

// Nothing when the object has none, or one that was written for another place: a copy that someone
// made of a replica is theirs.
std::optional<Record> read_record(const Object& object);
// Whether the object was created after the last write that its record describes. Someone else then
// made it: from a backup, or as a copy from another cluster.
bool is_restored(const Object& object);
// Whether kubernetes-replicator wrote to the object, and keelson has not.
bool has_only_peer_marks(const Object& object);
// What kubernetes-replicator's marks say of an object, once its source is known.
Record record_from_marks(const Object& target, const Key& source, Mode mode);

Object with_bookkeeping(const Object& target, const Record& record, std::string_view source_version,
                        Timestamp now);
Object without_bookkeeping(const Object& target);

}  // namespace keelson::replicate
