#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "keelson/base/time.h"

#include "apps/proxy/store/contents.h"

namespace keelson::proxy {

// One write. It keeps the object from before and after, since a selector may match only one of
// them. Immutable: any thread.
struct EntryChange {
  std::size_t bytes() const { return (after ? after : before)->size(); }

  Version version = 0;
  // nullptr before a creation, and after a deletion.
  EntryPtr before;
  EntryPtr after;
  Instant seen;
};

// By version, and then by order of arrival: Events that expire together share a version.
using History =
    PersistentMap<std::pair<Version, std::uint64_t>, std::shared_ptr<const EntryChange>>;

// Contents, and the version at which the cluster had them. Immutable: any thread.
struct VersionedSnapshot {
  Contents contents;
  Version version = 0;
};

// All that is known of one resource. Immutable once published: any thread.
struct StoreSnapshot {
  enum class State : std::uint8_t {
    // The first list has not ended.
    loading,
    ready,
    // The cluster does not serve it, or it is cached no longer.
    absent,
  };

  VersionedSnapshot latest() const { return {contents, proofs.empty() ? version : proofs.back()}; }
  // The contents at an earlier version. Returns nothing when that is too old, too new or too many
  // changes away.
  std::optional<VersionedSnapshot> at(Version wanted) const;
  History::Iterator changes_after(Version seen) const;
  // Whether a client that is at this version may have seen something else than these contents did.
  bool is_of_earlier_epoch(Version seen) const;

  Contents contents;
  State state = State::loading;
  // The watch is not open, so the contents may be old.
  bool is_disconnected = false;
  // The version of the last event or bookmark.
  Version version = 0;
  // Later versions, in order, at which the cluster was found to have these same contents.
  std::vector<Version> proofs;
  // Every change after `oldest`.
  History history;
  Version oldest = 0;
  // Rises with each list that the history does not lead to. A client's watch cannot continue across
  // one, since changes may have been missed.
  std::uint64_t epoch = 0;
  // The watch has broken, and no list has shown yet that the contents are still the cluster's.
  bool is_interrupted = false;
  // The highest version of the epochs before. After etcd is restored, this epoch goes through the
  // same numbers again; `reused` has those that it has given to clients.
  Version earlier_epochs_end = 0;
  PersistentMap<Version, bool> reused;
};

}  // namespace keelson::proxy
