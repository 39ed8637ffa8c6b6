#include "src/api/protobuf_schema.h"

#include <algorithm>

namespace keelson::protobuf {
namespace {

using enum FieldType;
using enum FieldShape;
using enum WhenEmpty;

struct Kind {
  std::string_view kind;
  std::string_view api_version;
  std::span<const Field> fields;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): their rows are not counted beforehand.
#include "src/api/protobuf_tables.inc"
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace

std::optional<std::span<const Field>> fields_of(Type type) {
  for (const Kind& each : std::ranges::equal_range(kKinds, type.kind, {}, &Kind::kind)) {
    if (each.api_version == type.api_version) return each.fields;
  }
  return std::nullopt;
}

std::span<const Field> list_metadata_fields() { return kMetaV1ListMeta; }

bool knows(Type type) { return fields_of(type).has_value(); }

bool is_encoded(std::string_view bytes) { return bytes.starts_with(kMagic); }

}  // namespace keelson::protobuf
