#pragma once

#include <string_view>

#include "keelson/client/streams.h"

namespace keelson::detail {

// Parses the objects that answer one query. Immutable: any thread.
class ObjectDecoder {
 public:
  ObjectDecoder(const Query& query, Decoding decoding);

  Result<Object> item(std::string_view text) const;
  Result<WatchEvent> event(std::string_view text) const;
  Result<Object> protobuf_item(std::string_view bytes) const;
  Result<WatchEvent> protobuf_event(std::string_view frame) const;

 private:
  // With the resource's own apiVersion and kind, and no more than the query asked for.
  Value completed(const Value& document) const;
  Result<WatchEvent> event_from(std::string_view type, const Value& document,
                                std::string_view text) const;
  Result<Object> object_from(const Value& document, std::string_view text) const;

  Value api_version_;
  Value kind_;
  bool metadata_only_;
  Decoding decoding_;
};

}  // namespace keelson::detail
