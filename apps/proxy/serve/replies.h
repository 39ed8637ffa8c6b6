#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "keelson/async/signal.h"

#include "apps/proxy/serve/read_request.h"

// Replies in the API server's form, from whatever gives the objects. One loop.
namespace keelson::proxy {

// Appends some more of a body, or returns false at its end. It is called as the client reads the
// reply, so a long one is never held whole.
using BodyWriter = std::move_only_function<bool(std::string& out)>;

// The reply to a get or a list, whose body is `start` and then what `rest` appends.
http::Response streamed_reply(const ReadRequest& read, std::string start, BodyWriter rest);
http::Response object_reply(const ReadRequest& read, std::string json);
http::Response not_found_reply(const Resource& resource, std::string_view name,
                               Encoding encoding = Encoding::json);
void add_warning(http::Response& reply, std::string_view text);

// A list's metadata. A plain value.
struct ListHead {
  std::string version;
  std::string continue_token;
  std::optional<std::size_t> remaining;
  // A Table's columnDefinitions, as JSON. When it is set, the list is a Table and its items are
  // rows.
  std::string columns;
};

// A list whose `items` writes all that is between its metadata and its end: in JSON the items with
// their commas, and in protobuf `protobuf_bytes` of items with their prefixes.
http::Response framed_list_reply(const ReadRequest& read, const Layout& layout,
                                 const ListHead& head, BodyWriter items,
                                 std::size_t protobuf_bytes);

// Appends the next item in JSON, or returns false at the end.
using ItemWriter = BodyWriter;

http::Response list_reply(const ReadRequest& read, const Layout& layout, const ListHead& head,
                          ItemWriter items);

// What a watch sends.
class EventWriter {
 public:
  enum class Step : std::uint8_t {
    // It is within the initial events or a large one, and more is to come at once. The watch may
    // not end here.
    listing,
    // It appended an event.
    wrote,
    // It has none until `wake` is notified.
    idle,
    // The watch is over, after whatever it appended.
    ended,
  };

  virtual ~EventWriter() = default;
  virtual Step append_next(std::string& out) = 0;
  // The resourceVersion for a bookmark after the events so far.
  virtual std::string position() const = 0;

  Signal wake;
};

// Streams the events, adds periodic bookmarks, and ends the watch at its timeout.
http::Response watch_reply(const ReadRequest& read, std::shared_ptr<const Layout> layout,
                           std::unique_ptr<EventWriter> events);

void append_bookmark(std::string& out, const Layout& layout, bool metadata_only,
                     std::string_view version, bool ends_objects,
                     Encoding encoding = Encoding::json);
// The 410 ERROR event that tells a watcher to list again.
void append_expiry(std::string& out, std::string_view message, Encoding encoding = Encoding::json);

}  // namespace keelson::proxy
