#pragma once

#include <vector>

#include "keelson/cache/snapshot.h"

namespace keelson::detail {

// Whether nothing differs, attachments included. An equal resourceVersion does not show that: a
// restored etcd gives out versions again, and a CRD's defaults apply as an object is read.
bool is_unchanged(const Object& known, const Object& object);

// An object that has replaced another of its name comes as a deletion and an addition.
void add_change(std::vector<Change>& changes, const Object* before, const Object& after);

// What a list makes of a snapshot. Immutable: any thread.
struct Relist {
  // An object of `listed` that is unchanged must be the very one that `known` holds.
  static Relist of(const Snapshot& known, std::vector<Object> listed);

  Snapshot snapshot;
  std::vector<Change> changes;
};

}  // namespace keelson::detail
