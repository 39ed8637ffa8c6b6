#include "keelson/api/protobuf_serving.h"

#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

#include "src/api/protobuf_schema.h"

namespace keelson::protobuf {
namespace {

constexpr std::uint32_t kResourceVersionNumber = 6;

// The tag and the length of a field that holds bytes. protozero's writer would need the bytes too.
std::string field_prefix(std::uint32_t number, std::size_t size) {
  std::string prefix;
  protozero::add_varint_to_buffer(&prefix, (number * 8U) + 2U);
  protozero::add_varint_to_buffer(&prefix, size);
  return prefix;
}

std::string whole_field(std::uint32_t number, std::string_view bytes) {
  return field_prefix(number, bytes.size()).append(bytes);
}

// The contents of an item's first field, which is its metadata.
std::string_view metadata_contents(std::string_view item) {
  protozero::pbf_reader reader(item.data(), item.size());
  if (!reader.next() || reader.tag() != 1) return item.substr(0, 0);
  const protozero::data_view contents = reader.get_view();
  return {contents.data(), contents.size()};
}

}  // namespace

std::string_view metadata_of(std::string_view item) {
  const std::string_view contents = metadata_contents(item);
  return {item.data(), contents.data() + contents.size()};
}

std::string with_resource_version(std::string_view item, std::string_view version) {
  const std::string_view contents = metadata_contents(item);
  std::string metadata;
  protozero::pbf_reader reader(contents.data(), contents.size());
  for (const char* begin = contents.data(); reader.next(); begin = reader.data().data()) {
    const bool is_version = reader.tag() == kResourceVersionNumber;
    reader.skip();
    if (is_version) {
      metadata += whole_field(kResourceVersionNumber, version);
    } else {
      metadata.append(begin, reader.data().data());
    }
  }
  return whole_field(1, metadata).append(item.substr(metadata_of(item).size()));
}

std::string object_prefix(Type type, std::size_t item_bytes) {
  return std::string(kMagic) +
         whole_field(1, whole_field(1, type.api_version) + whole_field(2, type.kind)) +
         field_prefix(2, item_bytes);
}

// A frame is its size in four bytes, and then a WatchEvent whose RawExtension holds the object.
std::string event_prefix(std::string_view event_type, Type type, std::size_t item_bytes) {
  std::string prefix = object_prefix(type, item_bytes);
  prefix.insert(0, field_prefix(1, prefix.size() + item_bytes));
  prefix.insert(0, whole_field(1, event_type) + field_prefix(2, prefix.size() + item_bytes));
  const std::size_t size = prefix.size() + item_bytes;
  return std::string{static_cast<char>(size >> 24U), static_cast<char>(size >> 16U),
                     static_cast<char>(size >> 8U), static_cast<char>(size)} +
         prefix;
}

std::string list_item_prefix(std::size_t item_bytes) { return field_prefix(2, item_bytes); }

std::string list_prefix(Type type, const Value& metadata, std::size_t items_bytes) {
  const std::optional<std::string> message = encode_message(list_metadata_fields(), metadata);
  if (!message) fatal("a list's metadata is not a ListMeta");
  const std::string field = whole_field(1, *message);
  return object_prefix(type, field.size() + items_bytes) + field;
}

}  // namespace keelson::protobuf
