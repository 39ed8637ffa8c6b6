#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/client/client.h"

// One list or one watch, read an object at a time. To follow a resource through failures, use
// watch() or a Cache. Every object has its apiVersion and kind. A part of one that the parser
// refuses, as past kMaxDepth, is replaced by a string, which a Client refuses to write back.
namespace keelson {

// The reason of an error for an answer that cannot be understood, and would be the same again.
inline constexpr std::string_view kMalformed = "Malformed";
// The reason of an error for a version that the server has not reached.
inline constexpr std::string_view kVersionTooLarge = "ResourceVersionTooLarge";

// The reason of an error for protobuf with a field that keelson does not know. Ask for JSON
// instead.
inline constexpr std::string_view kUnknownField = "UnknownField";

// An object's attachment: its bytes as the server sent them, managedFields included, with the
// apiVersion and kind put in front where a list left them out.
struct WireJson {
  // The part of a JSON object's text that is one member's value; empty when it has none.
  static std::string_view member(std::string_view object, std::string_view name);

  std::string text;
};

// What to make of each object. A plain value.
struct Decoding {
  // Otherwise metadata.managedFields, often half of an object, is skipped unparsed.
  bool managed_fields = false;
  bool wire_json = false;
  // Ask for protobuf where the kind has it, unless `wire_json` is set.
  bool protobuf = false;
  // The fields that are needed, as FieldMask::outline() gives them. Others may be left out.
  Value outline;
};

// One loop.
struct Listing {
  using OneLoop = void;

  Query query;
  Decoding decoding;
  // 0 asks for one page.
  std::size_t page_size = 500;
  // Empty asks for the latest version.
  std::string not_older_than;
  // The older name of `idle_timeout`, which counts when that is not set.
  Duration patience = 75s;
  // Called before the first item, and again when the items so far are void.
  std::function<void()> begin;
  std::function<void(Object)> item;
  // When no byte comes for this long, the error has the reason "Timeout".
  std::optional<Duration> idle_timeout;
  // For a reader that works through each page before it takes the next. It gives the size of that
  // next page, or an error that ends the list. If it takes so long that the server forgets the
  // list's version, the list begins again, up to three times.
  std::function<Task<Result<std::size_t>>()> after_page;
};

// Gives the list's resourceVersion.
Task<Result<std::string>> list_in_pages(Client client, Listing listing);

// A plain value.
struct WatchEvent {
  // `list_end` is the bookmark after the initial events.
  enum class Type : std::uint8_t { added, modified, deleted, bookmark, list_end };

  Type type;
  // A bookmark's has only a resourceVersion.
  Object object;
};

// One watch request. One loop.
class EventStream {
 public:
  using OneLoop = void;

  struct Options {
    Decoding decoding;
    std::string after_version;
    // Begin with every object, as of `after_version` or later.
    bool initial_events = false;
    // The server ends the stream after this.
    Duration lifetime = 5min;
  };

  static Task<Result<EventStream>> open(Client client, Query query, Options options);
  EventStream(EventStream&&) noexcept;
  EventStream& operator=(EventStream&&) noexcept;
  ~EventStream();

  // Nothing at the end. An ERROR event is an Error, and so is silence for `idle_timeout`,
  // with the reason "Timeout" and code 0. Do not read on after either.
  Task<Result<std::optional<WatchEvent>>> next(Duration idle_timeout);

 private:
  struct State;
  explicit EventStream(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace keelson
