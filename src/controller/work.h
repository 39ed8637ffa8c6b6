#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "keelson/controller/view.h"

#include "src/controller/source.h"

namespace keelson::controller {

struct Work;

// A key that must run again when what it read changes.
struct Dependency {
  Work* work;
  // Set when a list was read with a selector.
  std::shared_ptr<const LabelSelector> selector;
  // It runs again even if only the resourceVersion changed.
  bool at_any_version = false;
};
// By a hash of what was read. A collision only costs a needless run.
using DependencyTable = std::multimap<std::uint64_t, Dependency>;

// Something that the server has done and a cache may not show yet.
struct Expectation {
  enum class Outcome : std::uint8_t {
    // The cache has reached the object's version.
    written,
    // The same for a create under a generated name, which must not be made twice.
    generated,
    // The object is gone, or is being deleted.
    deleted,
    // That version of the object is no longer there.
    outdated,
  };

  const Source* source;
  Object object;
  Outcome outcome = Outcome::written;
  // How many lists the source had taken in by then.
  std::size_t lists = source->lists;
};

// An object, by its source's id and its key.
using ObjectId = std::pair<std::size_t, Key>;

// What a server-side apply sent, and the version that it left.
struct Applied {
  std::size_t hash;
  Value version;
};

// All that is kept about one key of one controller. Its address never changes.
struct Work {
  enum class Place : std::uint8_t { idle, background, urgent, running };

  bool has_written(const ObjectId& id) const {
    return std::ranges::binary_search(written, id) ||
           std::ranges::binary_search(written_before, id);
  }

  Key key;
  // Set for a key of one of the controller's `more_resources`.
  const Source* source = nullptr;
  Queue* queue = nullptr;

  // Only the queue changes these five.
  Instant queued_at;
  Place place = Place::idle;
  bool woken_while_running = false;
  std::list<Work*>::iterator position;
  std::optional<std::multimap<Instant, Work*>::iterator> timer;

  // Its turn came before its writes were cached or its delay was over, so it goes first when it is
  // next woken.
  bool is_held = false;
  // Its last run read a cache that was not usable, so that plan was thrown away.
  bool is_incomplete = false;
  // A write of its own may still appear in a cache, although the key has stopped waiting for it.
  bool is_in_doubt = false;
  // The cluster was restored during this run, so what its plan asks to remember is void.
  bool has_lost_memory = false;
  std::uint32_t failures = 0;
  std::unique_ptr<const Failure> last_failure;
  // How many runs in quick succession have changed something, woken only by what they wrote.
  std::uint32_t streak = 0;
  // Sorted: the objects that its last writing run changed, and those of the one before.
  std::vector<ObjectId> written;
  std::vector<ObjectId> written_before;
  // What has woken it while it runs. A write's watch event may come before the reply that names the
  // object, so whether these are its own is told only afterwards.
  std::vector<ObjectId> woken_by;
  // It does not run before this time, nor before the caches have met `expected`.
  Instant not_before;
  // Nor, unless it has a new generation, before a batch period has passed since it last wrote.
  Instant batched_until;
  bool has_new_generation = false;
  Instant wrote_at;
  std::vector<Expectation> expected;

  std::vector<DependencyTable::iterator> reads;
  // Sets of Source::bit(): those that it read, and those of them that were not usable.
  std::uint64_t sources_read = 0;
  std::uint64_t sources_awaited = 0;
  // Whole objects, kept from being evicted until the run that needs them.
  std::vector<Object> pinned;
  std::vector<Applied> applied;
  Value memory;
  // Hashes of the Warning Events in its last plan.
  std::vector<std::size_t> warnings;
  // A hash of the last failure or dry plan that was printed.
  std::size_t last_printed = 0;
};

}  // namespace keelson::controller
