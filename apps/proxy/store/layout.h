#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/api/protobuf.h"
#include "keelson/api/resource.h"
#include "keelson/value/value.h"

namespace keelson::proxy {

enum class Encoding : std::uint8_t { json, protobuf };

// How much of an object is kept in protobuf, beside its JSON. Each includes those before it.
enum class ProtobufPart : std::uint8_t { none, metadata, whole };

// How the API server writes and selects one resource's objects. Immutable: any thread.
class Layout {
 public:
  // `list` is any list of the resource, as the server sent it. Objects are always kept in JSON,
  // and with Encoding::protobuf in that too.
  Layout(Resource resource, const Value& list, Encoding kept = Encoding::json);

  const Resource& resource() const { return resource_; }
  const std::string& list_kind() const { return list_kind_; }
  // Whether it is a custom resource, whose list items have a kind and whose lists always have a
  // `continue`.
  bool is_custom() const { return is_custom_; }
  // The start of each object's JSON, such as `{"kind":"Pod","apiVersion":"v1",`.
  const std::string& opening() const { return opening_; }
  // Only the metadata, for a custom resource and for another kind that keelson has no table of.
  ProtobufPart protobuf_part() const { return protobuf_part_; }
  // Valid as long as the layout.
  protobuf::Type protobuf_type(bool metadata_only) const;

  // An array with the text of each field that selectors may name, beside name and namespace.
  Value fields_of(const Value& object) const;
  // The field's index in the array that fields_of() gives.
  std::optional<std::size_t> find_field(std::string_view name) const;
  std::optional<std::size_t> node_field() const { return node_field_; }

 private:
  struct Field {
    std::string_view resource;
    std::string_view name;
    std::string_view when_absent = {};
    // The field's path in the object, when that differs from its name in selectors.
    std::string_view path = {};
  };

  Resource resource_;
  std::string list_kind_;
  bool is_custom_;
  std::string opening_;
  std::string api_version_;
  ProtobufPart protobuf_part_ = ProtobufPart::none;
  std::vector<Field> fields_;
  std::optional<std::size_t> node_field_;
};

}  // namespace keelson::proxy
