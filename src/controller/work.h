#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "src/controller/source.h"

namespace keelson::controller {

class Queue;
struct Work;

// A key that must run again when what it read changes.
struct Dependency {
  Work* work;
  // Of a list, when it selects.
  std::shared_ptr<const LabelSelector> selector;
  // Even when only the resourceVersion changed.
  bool at_any_version = false;
};
// By a hash of what was read. A collision only costs a needless run.
using DependencyTable = std::multimap<std::uint64_t, Dependency>;

// Something that the server has done and a cache may not show yet.
struct Expectation {
  bool is_met() const;

  const Source* source;
  // With `is_gone`, the version that is no more; otherwise the one to reach.
  Object object;
  bool is_gone = false;
};

// What a server-side apply sent, and the version that it left.
struct Applied {
  std::size_t hash;
  Value version;
};

// All that is kept about one key of one controller. It stays where it is.
struct Work {
  enum class Place : std::uint8_t { idle, background, urgent, running };

  Key key;
  Queue* queue = nullptr;

  // The queue's.
  Place place = Place::idle;
  bool woken_while_running = false;
  std::list<Work*>::iterator position;
  std::optional<std::multimap<Instant, Work*>::iterator> timer;

  // Its turn came too early, so it goes first when it is next woken.
  bool is_held = false;
  // Its last run read something that was not known.
  bool is_incomplete = false;
  // A write of its own may yet appear in a cache, though it waits for that no longer.
  bool is_in_doubt = false;
  std::uint32_t failures = 0;
  // How many runs in quick succession have changed something, woken only by what they wrote.
  std::uint32_t streak = 0;
  std::uint64_t sources_written = 0;
  // Source::mark_of() each, so it may seem to hold a few more.
  std::uint64_t objects_written = 0;
  Instant not_before;
  Instant wrote_at;
  std::vector<Expectation> expected;

  std::vector<DependencyTable::iterator> reads;
  std::uint64_t sources_read = 0;
  // Whole objects, kept from being evicted until the run that needs them.
  std::vector<Object> pinned;
  std::vector<Applied> applied;
  Value memory;
  std::vector<std::size_t> warnings;
  // A hash of the last failure or dry plan that was printed.
  std::size_t last_printed = 0;
};

}  // namespace keelson::controller
