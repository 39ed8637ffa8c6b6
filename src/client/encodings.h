#pragma once

#include <set>
#include <string>
#include <string_view>

#include "keelson/client/client.h"

namespace keelson::detail {

inline constexpr std::string_view kJsonType = "application/json";

// The body of a request, and its Content-Type.
struct EncodedBody {
  std::string_view content_type = kJsonType;
  std::string bytes;
};

// Chooses between protobuf and JSON for single objects. All clients of one server share it. One
// loop.
class Encodings {
 public:
  bool uses_protobuf(const ClientOptions& client, const Resource& resource) const;
  void use_json_for(const Resource& resource) { json_only_.insert(resource.qualified_name()); }

 private:
  // The resources that have shown a field that keelson does not know.
  std::set<std::string> json_only_;
};

// It is JSON unless protobuf is allowed, and carries all of the object.
EncodedBody encode_object(const Object& object, bool allows_protobuf);
Result<Value> parse_answer(std::string_view body);
// From either encoding. See lacks_unknown_fields().
Result<Object> decode_answer(std::string_view body, WriteOptions::Answer needed);

}  // namespace keelson::detail
