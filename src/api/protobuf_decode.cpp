#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <vector>

#include "keelson/api/protobuf_envelope.h"
#include "keelson/base/text.h"
#include "keelson/base/time.h"
#include "keelson/value/json.h"

#include "src/api/protobuf_schema.h"

namespace keelson::protobuf {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// One field as it is on the wire: a number or bytes. The default reads as any type's zero.
struct Payload {
  std::int64_t number = 0;
  std::string_view bytes;
};

Payload take_payload(pbf_reader& reader) {
  if (reader.wire_type() == pbf_wire_type::varint) return {.number = reader.get_int64()};
  if (reader.wire_type() != pbf_wire_type::length_delimited) {
    reader.skip();
    return {};
  }
  const protozero::data_view view = reader.get_view();
  return {.bytes = {view.data(), view.size()}};
}

// For the small messages whose fields are all numbered 1 to 3.
std::array<Payload, 3> first_fields(std::string_view message) {
  std::array<Payload, 3> fields;
  for (pbf_reader reader(message.data(), message.size()); reader.next();) {
    const std::size_t index = reader.tag() - 1;
    const Payload payload = take_payload(reader);
    if (index < fields.size()) fields[index] = payload;
  }
  return fields;
}

template <class Read>
auto unless_malformed(Read read) -> decltype(read()) {
  try {
    return read();
  } catch (const protozero::exception& cause) {
    return fail("the protobuf is malformed: {}", cause.what());
  }
}

// Decodes one object. The members and items of all its open messages share two stacks.
class MessageDecoder {
 public:
  explicit MessageDecoder(const DecodeOptions& options) : options_(options) {}

  Decoded run(std::span<const Field> fields, std::string_view bytes, std::vector<Member> first) {
    members_ = std::move(first);
    members_.reserve(64);
    add_members(fields, bytes, options_.outline);
    return {.value = Value::take_map(members_), .is_whole = is_whole_};
  }

 private:
  struct Cursor {
    pbf_reader reader;
    // Of the field that comes next, or kEnd.
    std::uint32_t number = 0;
  };
  static constexpr std::uint32_t kEnd = UINT32_MAX;

  static void advance(Cursor& cursor) {
    cursor.number = cursor.reader.next() ? cursor.reader.tag() : kEnd;
  }

  static Payload take(Cursor& cursor) {
    const Payload payload = take_payload(cursor.reader);
    advance(cursor);
    return payload;
  }

  // Kubernetes writes fields in the order of their numbers, so one pass over the table will do.
  void add_members(std::span<const Field> fields, std::string_view bytes, const Value& outline) {
    Cursor cursor{.reader = pbf_reader(bytes.data(), bytes.size())};
    advance(cursor);
    for (const Field& field : fields) {
      while (cursor.number < field.number) skip_unknown(cursor, fields, outline);
      if (cursor.number == field.number || field.when_empty == WhenEmpty::kKeep) {
        add_member(field, cursor, outline);
      }
    }
    while (cursor.number != kEnd) skip_unknown(cursor, fields, outline);
  }

  void skip_unknown(Cursor& cursor, std::span<const Field> fields, const Value& outline) {
    const auto is_known = [&](const Member& wanted) {
      return wanted.name() == "apiVersion" || wanted.name() == "kind" ||
             std::ranges::count(fields, wanted.name(), &Field::name) > 0;
    };
    const bool is_out_of_order = std::ranges::count(fields, cursor.number, &Field::number) > 0;
    if (is_out_of_order || !outline.is_map() || !std::ranges::all_of(outline.members(), is_known)) {
      is_whole_ = false;
    }
    take(cursor);
  }

  void add_member(const Field& field, Cursor& cursor, const Value& outline) {
    const bool is_sent = cursor.number == field.number;
    if (field.shape == FieldShape::kInline) {
      add_members(field.fields, is_sent ? take(cursor).bytes : "", outline);
      return;
    }
    const Value* inner = outline.is_map() ? outline.find(field.name) : &outline;
    if (inner == nullptr || (!options_.managed_fields && field.name == "managedFields")) {
      while (cursor.number == field.number) take(cursor);
      return;
    }
    Value value;
    if (field.shape == FieldShape::kPlain && (is_sent || field.type != FieldType::kBytes)) {
      const Payload payload = is_sent ? take(cursor) : Payload();
      const bool is_zero = payload.number == 0 && payload.bytes.empty();
      if (is_zero && field.when_empty == WhenEmpty::kOmit) return;
      value = value_of(field, payload, *inner);
    } else if (is_sent) {
      value = field.shape == FieldShape::kList  ? list_of(field, cursor, *inner)
              : field.shape == FieldShape::kMap ? map_of(field, cursor)
                                                : value_of(field, take(cursor), *inner);
    }
    members_.push_back({field.name, std::move(value)});
  }

  Value list_of(const Field& field, Cursor& cursor, const Value& outline) {
    const std::size_t first = items_.size();
    while (cursor.number == field.number) items_.push_back(value_of(field, take(cursor), outline));
    Value list = Value::take_array(std::span(items_).subspan(first));
    items_.resize(first);
    return list;
  }

  Value map_of(const Field& field, Cursor& cursor) {
    const std::size_t first = members_.size();
    while (cursor.number == field.number) {
      const auto entry = first_fields(take(cursor).bytes);
      members_.push_back({entry[0].bytes, value_of(field, entry[1], Value())});
    }
    return close_map(first);
  }

  Value close_map(std::size_t first) {
    Value map = Value::take_map(std::span(members_).subspan(first));
    members_.resize(first);
    return map;
  }

  Value value_of(const Field& field, Payload payload, const Value& outline) {
    // A field that is sent as another type than its own is not the one that keelson knows.
    const bool is_number = field.type == FieldType::kBool || field.type == FieldType::kInt32 ||
                           field.type == FieldType::kInt64;
    is_whole_ &= is_number ? payload.bytes.empty() : payload.number == 0;
    switch (field.type) {
      case FieldType::kString:
        return payload.bytes;
      case FieldType::kBool:
        return payload.number != 0;
      case FieldType::kInt32:
        return static_cast<std::int32_t>(payload.number);
      case FieldType::kInt64:
        return payload.number;
      case FieldType::kBytes:
        return encode_base64(payload.bytes);
      case FieldType::kTime:
        return time_of(payload.bytes, 0);
      case FieldType::kMicroTime:
        return time_of(payload.bytes, 6);
      case FieldType::kQuantity:
        return payload.bytes.empty() ? "0" : first_fields(payload.bytes)[0].bytes;
      case FieldType::kIntOrString: {
        const auto [is_string, number, text] = first_fields(payload.bytes);
        return is_string.number != 0 ? Value(text.bytes) : Value(number.number);
      }
      case FieldType::kRawJson:
        return json_of(first_fields(payload.bytes)[0].bytes);
      case FieldType::kStrings: {
        Cursor cursor{.reader = pbf_reader(payload.bytes.data(), payload.bytes.size())};
        advance(cursor);
        const Field items{"", 1, FieldType::kString, FieldShape::kList, WhenEmpty::kKeep};
        return list_of(items, cursor, Value());
      }
      case FieldType::kMessage:
        break;
    }
    const std::size_t first = members_.size();
    add_members(field.fields, payload.bytes, outline);
    return close_map(first);
  }

  Value time_of(std::string_view message, int fraction_digits) {
    if (message.empty()) return {};
    const auto fields = first_fields(message);
    // A Timestamp cannot hold the years that lie further from 1970.
    constexpr std::int64_t kFurthestSecond = 9'000'000'000;
    if (fields[0].number > kFurthestSecond || fields[0].number < -kFurthestSecond) {
      is_whole_ = false;
      return {};
    }
    const Duration fraction(static_cast<std::int32_t>(fields[1].number));
    return format_timestamp(Timestamp(std::chrono::seconds(fields[0].number)) + fraction,
                            fraction_digits);
  }

  Value json_of(std::string_view text) {
    if (text.empty()) return {};
    const Result<Value> parsed = parse_json(text);
    is_whole_ &= parsed.has_value();
    return parsed.value_or(Value());
  }

  const DecodeOptions& options_;
  std::vector<Member> members_;
  std::vector<Value> items_;
  bool is_whole_ = true;
};

Result<std::span<const Field>> known_fields(Type type) {
  if (const auto fields = fields_of(type)) return *fields;
  return fail("the protobuf of {} in {} is not known", quote(type.kind), quote(type.api_version));
}

}  // namespace

Result<Decoded> decode_message(std::span<const Field> fields, std::string_view bytes,
                               const DecodeOptions& options) {
  return unless_malformed(
      [&] -> Result<Decoded> { return MessageDecoder(options).run(fields, bytes, {}); });
}

Result<Decoded> decode_item(Type type, std::string_view bytes, const DecodeOptions& options) {
  KEELSON_TRY(const auto fields, known_fields(type));
  return decode_message(fields, bytes, options);
}

Result<Envelope> read_envelope(std::string_view bytes) {
  if (!is_encoded(bytes)) return Error("the bytes are not an object in protobuf");
  return unless_malformed([&] -> Result<Envelope> {
    const auto fields = first_fields(bytes.substr(kMagic.size()));
    const auto names = first_fields(fields[0].bytes);
    return Envelope{.type = {.api_version = names[0].bytes, .kind = names[1].bytes},
                    .message = fields[1].bytes};
  });
}

Result<Decoded> decode(std::string_view bytes, const DecodeOptions& options) {
  KEELSON_TRY(const Envelope envelope, read_envelope(bytes));
  const Type type = envelope.type;
  KEELSON_TRY(const auto fields, known_fields(type));
  return unless_malformed([&] -> Result<Decoded> {
    return MessageDecoder(options).run(fields, envelope.message,
                                       {{"apiVersion", type.api_version}, {"kind", type.kind}});
  });
}

Result<Event> read_event(std::string_view frame) {
  return unless_malformed([&] -> Result<Event> {
    const auto fields = first_fields(frame);
    return Event{.type = fields[0].bytes, .object = first_fields(fields[1].bytes)[0].bytes};
  });
}

}  // namespace keelson::protobuf
