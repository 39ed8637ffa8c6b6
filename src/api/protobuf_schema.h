#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "keelson/api/protobuf.h"

// How the fields of the built-in kinds are written in protobuf and in JSON.
namespace keelson::protobuf {

inline constexpr std::string_view kMagic("k8s\0", 4);

enum class FieldType : std::uint8_t {
  kString,
  kBool,
  kInt32,
  kInt64,
  kBytes,
  kMessage,
  kTime,
  kMicroTime,
  kQuantity,
  kIntOrString,
  kRawJson,
  // A list of strings inside a message, as the values of a map need.
  kStrings,
};

// The Go type around a field's value. A plain field is written even when it is zero. JSON gives the
// fields of an inline message as if they were its parent's.
enum class FieldShape : std::uint8_t { kPlain, kPointer, kList, kMap, kInline };

// What JSON does with a field that is zero, empty or a nil pointer.
enum class WhenEmpty : std::uint8_t { kKeep, kOmit };

struct Field {
  std::string_view name;
  std::uint8_t number;
  FieldType type;
  FieldShape shape;
  WhenEmpty when_empty;
  // Those of a message, in the order of their numbers.
  std::span<const Field> fields;
};

std::optional<std::span<const Field>> fields_of(Type type);
// Of a list's metadata.
std::span<const Field> list_metadata_fields();

// As encode_item(), for any message.
std::optional<std::string> encode_message(std::span<const Field> fields, const Value& value);
Result<Decoded> decode_message(std::span<const Field> fields, std::string_view bytes,
                               const DecodeOptions& options);

}  // namespace keelson::protobuf
