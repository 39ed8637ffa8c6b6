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
  const Entry& latest() const { return *(after ? after : before); }
  std::size_t bytes() const { return latest().size() + latest().protobuf_size(false); }
  bool concerns(const Selection& selection) const {
    return (before && selection.matches(*before)) || (after && selection.matches(*after));
  }

  Version version = 0;
  // nullptr before a creation, and after a deletion.
  EntryPtr before;
  EntryPtr after;
  Instant seen;
  // It is a difference that a list has shown at the end of a HistoryGap. The writes behind it are
  // not known, so a watch that it concerns cannot go on.
  bool is_inferred = false;
};

// By version, and then by order of arrival: Events that expire together share a version.
using History =
    PersistentMap<std::pair<Version, std::uint64_t>, std::shared_ptr<const EntryChange>>;

// The versions between two that are known, across which the server no longer had all changes, as
// after its restart. A plain value.
struct HistoryGap {
  bool contains(Version version) const { return after < version && version < before; }
  friend bool operator==(const HistoryGap&, const HistoryGap&) = default;

  Version after = 0;
  Version before = 0;
};

// A topic is something that an object must have to match a watch, such as a name or a label. A hash
// collision is harmless: it costs one needless test of a selector.
std::size_t topic(std::string_view kind, std::string_view text);
std::size_t node_topic(std::string_view node);

History::Iterator changes_after(const History& history, Version seen);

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
  // changes away. They are right for the objects that `selection` matches.
  std::optional<VersionedSnapshot> at(Version wanted, const Selection& selection = {}) const;
  // All of the history, or for one name or one node only the changes that may concern it.
  History history_of(const Range& range) const;
  // Whether the history has every change that a watch from this version must send.
  bool can_resume(const Selection& selection, Version seen) const;
  bool is_in_gap(Version seen) const;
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
  // The same changes, under the topics of their object's name and node.
  PersistentMap<std::size_t, History> history_by_topic;
  // In order.
  std::vector<HistoryGap> gaps;
  // Some entry of this epoch has had less protobuf than its Layout keeps.
  bool lacks_protobuf = false;
  // Rises with each list that contradicts the history, as after a restore of etcd. No client's
  // watch can continue across one.
  std::uint64_t epoch = 0;
  // The watch has broken, and no list has shown yet that the contents are still the cluster's.
  bool is_interrupted = false;
  // The highest version of the epochs before. After etcd is restored, this epoch goes through the
  // same numbers again; `reused` has those that it has given to clients.
  Version earlier_epochs_end = 0;
  PersistentMap<Version, bool> reused;
};

}  // namespace keelson::proxy
