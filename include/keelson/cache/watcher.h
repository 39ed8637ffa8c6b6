#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/async/task.h"
#include "keelson/client/client.h"
#include "keelson/client/streams.h"

namespace keelson {

// What a watch tells, on its loop. Every object has its apiVersion and kind.
class WatchSink {
 public:
  enum class Event : std::uint8_t { added, modified, deleted };

  virtual ~WatchSink() = default;

  // A new list begins. One that began before and did not end is void.
  virtual void list_began() = 0;
  // In any order.
  virtual void listed(Object object) = 0;
  // The list is whole, as of `version`: whatever it left out is gone. Compare it with what came
  // before by content. After etcd is restored, the version may be lower than one already seen, and
  // an object may have a known version and other content.
  virtual void list_ended(std::string_view version) = 0;
  virtual void changed(Event event, Object object) = 0;
  // A bookmark: nothing changed up to `version`.
  virtual void progressed(std::string_view version) = 0;

  // The server does not serve the resource, as when its CRD is not installed. A list follows when
  // it does.
  virtual void absent() = 0;
  // An attempt failed, and another will follow. The watch has logged it.
  virtual void failed(const Error& error) = 0;
  // The watch is open, and has given an event or lasted a second.
  virtual void connected() = 0;

  // The watch broke or ended early, so what it has told may be wrong until the next list ends.
  virtual void interrupted() {}
  // The resource has no resourceVersion or no verb "watch". The list that has just ended is all
  // there is until the next, which comes after WatchOptions::poll_period.
  virtual void cannot_watch() {}
  // With WatchOptions::replay, just before list_ended(): the changes that the server has between
  // the last version told and the list's. They continue what was told only if they turn it into the
  // list. It is not called when the server no longer has them.
  virtual void replayed(std::vector<WatchEvent>&& /*events*/) {}
  // In place of replayed(), when the server has only the later ones of those changes, as it does
  // once it has restarted.
  virtual void replayed_in_part(std::vector<WatchEvent>&& /*events*/) {}
  // For a sink that works in the background, and puts off events meanwhile. The watch reads no
  // further until this ends, which it should when that work is done or fewer than `room` events
  // wait. It is awaited with 0 before a list or absent().
  virtual Task<> catch_up(std::size_t /*room*/) { co_return; }
};

struct WatchOptions {
  // Ask for the list as a stream of events, and fall back to pages where the server refuses.
  bool streaming_list = true;
  std::size_t page_size = 500;
  // Otherwise metadata.managedFields, often half of an object, is skipped unparsed.
  bool managed_fields = false;
  // Attach a WireJson to each object, for a sink that serves them on.
  bool wire_json = false;
  // Between attempts while the server is up, before up to as much again of jitter.
  Duration longest_pause = 30s;
  // Between lists of a resource that cannot be watched.
  Duration poll_period = 30s;
  // Call replayed(), for a sink whose own watchers must miss no change.
  bool replay = false;
  // The fields that the sink needs, as FieldMask::outline() gives them. Others may be left out.
  Value outline;
  // The server ends each watch after this and up to a fifth more, which spreads them over its
  // replicas. From 2 s to the default.
  Duration lifetime = 4min;
};

// Lists, then follows the changes, through every failure. It ends only by being dropped, and the
// sink must outlive it.
Task<> watch(Client client, Query query, WatchSink* sink, WatchOptions options = {});

}  // namespace keelson
