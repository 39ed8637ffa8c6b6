#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/api/protobuf.h"

// Protobuf replies in the API server's form, for a program that serves objects on. An item is an
// object's message without its type, as a list holds it. Any thread.
namespace keelson::protobuf {

inline constexpr std::string_view kWatchContentType =
    "application/vnd.kubernetes.protobuf;stream=watch";

// `object` is as the API server wrote it in JSON, except that each field that holds raw JSON, such
// as a managedFields entry's fieldsV1, is {"json": its text}. Clients compare those bytes.
// Returns nothing unless the kind and every field are known and have the right type.
std::optional<std::string> encode_item(Type type, const Value& object);

// These two take what encode_item() has made. The first gives the item of a PartialObjectMetadata,
// which is the start of any other.
std::string_view metadata_of(std::string_view item);
std::string with_resource_version(std::string_view item, std::string_view version);

// Each of these gives the bytes that go before an item of that size. Nothing goes after it.
std::string object_prefix(Type type, std::size_t item_bytes);
std::string event_prefix(std::string_view event_type, Type type, std::size_t item_bytes);
std::string list_item_prefix(std::size_t item_bytes);

// The bytes before a list's items. `type` is the list's own, `metadata` is its ListMeta, and
// `items_bytes` counts the items with their prefixes.
std::string list_prefix(Type type, const Value& metadata, std::size_t items_bytes);

}  // namespace keelson::protobuf
