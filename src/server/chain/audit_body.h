#pragma once

#include <string_view>

#include "keelson/value/value.h"

namespace keelson::server {

// A body as an audit event holds it. One that cannot be turned into JSON without loss, such as
// protobuf of a kind that keelson does not know, becomes {contentType, base64}.
Value decode_body(std::string_view content_type, std::string_view bytes);
// The `metadata` of the object in a body, whatever its kind; null if there is none.
Value metadata_in_body(std::string_view content_type, std::string_view bytes);
// For an object, a list or a Table.
Value without_managed_fields(const Value& body);

}  // namespace keelson::server
