#pragma once

#include <cstdint>
#include <string_view>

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
  // The list is whole, as of `version`: whatever it left out is gone.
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
};

struct WatchOptions {
  // Ask for the list as a stream of events, and fall back to pages where the server refuses.
  bool streaming_list = true;
  std::size_t page_size = 500;
  // Otherwise metadata.managedFields, often half of an object, is skipped unparsed.
  bool managed_fields = false;
  // Attach a WireJson to each object, for a sink that serves them on.
  bool wire_json = false;
  // Between attempts, before up to as much again of jitter.
  Duration longest_pause = 30s;
};

// Lists, then follows the changes, through every failure. It ends only by being dropped, and the
// sink must outlive it.
Task<> watch(Client client, Query query, WatchSink* sink, WatchOptions options = {});

}  // namespace keelson
