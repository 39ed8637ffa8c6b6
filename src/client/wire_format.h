#pragma once

#include <memory>
#include <string_view>

#include "keelson/api/protobuf.h"
#include "keelson/client/streams.h"

namespace keelson::detail {

// A watch is events one after another, and a list has its objects in `items`.
using BodyShape = protobuf::Splitter::Shape;

// All that lists and watches know of an encoding. One reads one response: it cuts the body into
// frames, each the bytes of an item or an event, and decodes them. One owner.
class WireFormat {
 public:
  // Chooses by the response's Content-Type. An unsupported one has the reason kMalformed.
  static Result<std::unique_ptr<WireFormat>> of(std::string_view content_type, BodyShape shape,
                                                const Query& query, const Decoding& decoding);
  virtual ~WireFormat() = default;

  // `piece` must last until next_frame() has given an empty frame.
  virtual void feed(std::string_view piece) = 0;
  // Valid until the next call, and empty when it needs another piece.
  virtual Result<std::string_view> next_frame() = 0;
  virtual bool is_inside_frame() const = 0;

  virtual Result<Object> item(std::string_view frame) const = 0;
  virtual Result<WatchEvent> event(std::string_view frame) const = 0;
  // Once a list's body has ended. An error unless it was a whole list.
  virtual Result<Value> list_metadata() const = 0;
};

}  // namespace keelson::detail
