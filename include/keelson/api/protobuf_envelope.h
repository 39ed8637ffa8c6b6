#pragma once

#include <string_view>

#include "keelson/api/protobuf.h"

namespace keelson::protobuf {

// An object or a list as it is sent alone, of any kind. It points into those bytes.
struct Envelope {
  Type type;
  // For decode_item(). An object of any kind can be decoded as kPartialObjectMetadata.
  std::string_view message;
};
Result<Envelope> read_envelope(std::string_view bytes);

}  // namespace keelson::protobuf
