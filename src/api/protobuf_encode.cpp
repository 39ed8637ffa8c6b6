#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <utility>

#include "keelson/api/protobuf_serving.h"
#include "keelson/base/text.h"
#include "keelson/base/time.h"

#include "src/api/protobuf_schema.h"

// Each function here gives false for what protobuf would not carry exactly.
namespace keelson::protobuf {
namespace {

using protozero::pbf_writer;

void put_bytes(pbf_writer& writer, std::uint32_t number, std::string_view bytes) {
  writer.add_bytes(number, bytes.data(), bytes.size());
}

// protozero's own nested writer leaves out an empty message, which differs from a missing one.
template <class Fill>
bool put_message(pbf_writer& writer, std::uint32_t number, Fill fill) {
  std::string bytes;
  pbf_writer inner(bytes);
  const bool is_exact = fill(inner);
  put_bytes(writer, number, bytes);
  return is_exact;
}

bool put_string(pbf_writer& writer, std::uint32_t number, const Value& value) {
  put_bytes(writer, number, value.as_string());
  return value.is_string();
}

bool put_int32(pbf_writer& writer, std::uint32_t number, const Value& value) {
  writer.add_int64(number, value.as_integer());
  return value.is_integer() && std::in_range<std::int32_t>(value.as_integer());
}

bool put_time(pbf_writer& writer, const Value& value) {
  const Result<Timestamp> time = parse_timestamp(value.as_string());
  if (!time) return false;
  const auto second = std::chrono::floor<std::chrono::seconds>(*time);
  writer.add_int64(1, second.time_since_epoch().count());
  writer.add_int64(2, (*time - second).count());
  return true;
}

class MessageEncoder {
 public:
  // A served object is one that the API server wrote, in the form that encode_item() describes.
  enum class Origin : std::uint8_t { client, served };

  explicit MessageEncoder(Origin origin) : is_served_(origin == Origin::served) {}

  bool put_object(pbf_writer& writer, std::span<const Field> fields, const Value& value,
                  std::size_t members_put = 0) const {
    // The server names the type of some objects inside others, such as a StatefulSet's claim
    // templates, but only in JSON.
    if (is_served_ && !fields.empty() && fields.front().name == "metadata") {
      members_put = (value.contains("apiVersion") ? 1 : 0) + (value.contains("kind") ? 1 : 0);
    }
    return value.is_map() && put_members(writer, fields, value, members_put) &&
           members_put == value.size();
  }

 private:
  bool put_contents(pbf_writer& writer, const Field& field, const Value& value) const {
    switch (field.type) {
      case FieldType::kMessage:
        return put_object(writer, field.fields, value);
      case FieldType::kTime:
      case FieldType::kMicroTime:
        return put_time(writer, value);
      case FieldType::kQuantity:
        return put_string(writer, 1, value);
      case FieldType::kIntOrString:
        writer.add_int64(1, value.is_string() ? 1 : 0);
        return value.is_string() ? put_string(writer, 3, value) : put_int32(writer, 2, value);
      case FieldType::kStrings:
        return (value.is_array() || value.is_null()) &&
               std::ranges::all_of(value.items(),
                                   [&](const Value& item) { return put_string(writer, 1, item); });
      default:
        // The server keeps raw JSON byte for byte, so a client's goes as JSON.
        return is_served_ && put_string(writer, 1, value["json"]);
    }
  }

  bool put_value(pbf_writer& writer, std::uint32_t number, const Field& field,
                 const Value& value) const {
    switch (field.type) {
      case FieldType::kString:
        return put_string(writer, number, value);
      case FieldType::kBool:
        writer.add_bool(number, value.as_bool());
        return value.is_bool();
      case FieldType::kInt32:
        return put_int32(writer, number, value);
      case FieldType::kInt64:
        writer.add_int64(number, value.as_integer());
        return value.is_integer();
      case FieldType::kBytes: {
        const Result<std::string> bytes = decode_base64(value.as_string());
        if (bytes) put_bytes(writer, number, *bytes);
        return bytes && value.is_string();
      }
      default:
        return put_message(writer, number,
                           [&](pbf_writer& inner) { return put_contents(inner, field, value); });
    }
  }

  bool put_field(pbf_writer& writer, const Field& field, const Value& value) const {
    if (value.is_null()) {
      // The server omits a nil pointer, so its null is a pointer to an empty time or raw JSON.
      if (is_served_ && field.shape == FieldShape::kPointer &&
          field.when_empty == WhenEmpty::kOmit) {
        put_bytes(writer, field.number, "");
        return field.type == FieldType::kTime || field.type == FieldType::kMicroTime ||
               field.type == FieldType::kRawJson;
      }
      return true;
    }
    if (field.shape == FieldShape::kList) {
      return value.is_array() && std::ranges::all_of(value.items(), [&](const Value& item) {
               return put_value(writer, field.number, field, item);
             });
    }
    if (field.shape != FieldShape::kMap) return put_value(writer, field.number, field, value);
    return value.is_map() && std::ranges::all_of(value.members(), [&](const Member& member) {
             return put_message(writer, field.number, [&](pbf_writer& entry) {
               return put_string(entry, 1, member.key) && put_value(entry, 2, field, member.value);
             });
           });
  }

  bool put_members(pbf_writer& writer, std::span<const Field> fields, const Value& value,
                   std::size_t& members_put) const {
    return std::ranges::all_of(fields, [&](const Field& field) {
      if (field.shape == FieldShape::kInline) {
        return put_message(writer, field.number, [&](pbf_writer& inner) {
          return put_members(inner, field.fields, value, members_put);
        });
      }
      const Value* member = members_put < value.size() ? value.find(field.name) : nullptr;
      if (member == nullptr) return true;
      ++members_put;
      return put_field(writer, field, *member);
    });
  }

  bool is_served_;
};

}  // namespace

std::optional<std::string> encode(const Value& object) {
  const Value& api_version = object["apiVersion"];
  const Value& kind = object["kind"];
  const auto fields = fields_of({api_version.as_string(), kind.as_string()});
  if (!fields) return std::nullopt;
  std::string bytes(kMagic);
  pbf_writer envelope(bytes);
  put_message(envelope, 1, [&](pbf_writer& names) {
    return put_string(names, 1, api_version) && put_string(names, 2, kind);
  });
  const auto put_rest = [&](pbf_writer& inner) {
    return MessageEncoder(MessageEncoder::Origin::client).put_object(inner, *fields, object, 2);
  };
  return put_message(envelope, 2, put_rest) ? std::optional(std::move(bytes)) : std::nullopt;
}

std::optional<std::string> encode_message(std::span<const Field> fields, const Value& value) {
  std::string bytes;
  pbf_writer writer(bytes);
  const bool is_exact =
      MessageEncoder(MessageEncoder::Origin::served).put_object(writer, fields, value);
  return is_exact ? std::optional(std::move(bytes)) : std::nullopt;
}

std::optional<std::string> encode_item(Type type, const Value& object) {
  const auto fields = fields_of(type);
  return fields ? encode_message(*fields, object) : std::nullopt;
}

}  // namespace keelson::protobuf
