#include "src/server/chain/audit_body.h"

#include "keelson/api/protobuf_envelope.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson::server {
namespace {

Result<Value> whole_value(Result<protobuf::Decoded> decoded) {
  if (!decoded) return decoded.error();
  if (!decoded->is_whole) return Error("it has a field that is not known");
  return std::move(decoded->value);
}

Result<Value> decode_protobuf_body(std::string_view bytes) {
  KEELSON_TRY(const protobuf::Envelope envelope, protobuf::read_envelope(bytes));
  protobuf::Type type = envelope.type;
  constexpr std::string_view kList = "List";
  if (!type.kind.ends_with(kList)) return whole_value(protobuf::decode(bytes));
  type.kind.remove_suffix(kList.size());
  protobuf::Splitter splitter(protobuf::Splitter::Shape::list);
  splitter.feed(bytes);
  std::vector<Value> items;
  while (true) {
    KEELSON_TRY(const std::string_view item, splitter.next());
    if (item.empty()) break;
    KEELSON_TRY(items.emplace_back(), whole_value(protobuf::decode_item(type, item)));
  }
  KEELSON_TRY(const Value metadata, splitter.list_metadata());
  return Value::map({{"apiVersion", type.api_version},
                     {"kind", envelope.type.kind},
                     {"metadata", metadata},
                     {"items", Value::array(std::move(items))}});
}

}  // namespace

Value decode_body(std::string_view content_type, std::string_view bytes) {
  const Result<Value> parsed = protobuf::is_encoded(bytes)     ? decode_protobuf_body(bytes)
                               : content_type.contains("yaml") ? parse_yaml(bytes)
                                                               : parse_json(bytes);
  if (parsed) return *parsed;
  return Value::map({{"contentType", content_type}, {"base64", encode_base64(bytes)}});
}

Value metadata_in_body(std::string_view content_type, std::string_view bytes) {
  const Result<protobuf::Envelope> envelope = protobuf::read_envelope(bytes);
  if (!envelope) return decode_body(content_type, bytes)["metadata"];
  const Result<protobuf::Decoded> decoded = protobuf::decode_item(
      protobuf::kPartialObjectMetadata, envelope->message, {.managed_fields = false});
  return decoded ? decoded->value["metadata"] : Value();
}

Value without_managed_fields(const Value& body) {
  const bool is_table = body["kind"] == "Table" && body["rows"].is_array();
  const std::string_view field = is_table ? "rows" : "items";
  if (!body[field].is_array()) return body.without({"metadata", "managedFields"});
  std::vector<Value> kept;
  for (const Value& each : body[field].items()) {
    kept.push_back(is_table ? each.without({"object", "metadata", "managedFields"})
                            : each.without({"metadata", "managedFields"}));
  }
  return body.with(field, Value::array(std::move(kept)));
}

}  // namespace keelson::server
