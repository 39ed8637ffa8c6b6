#include "src/client/object_decoder.h"

#include "keelson/api/protobuf.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "src/client/json_scan.h"
#include "src/client/status.h"
#include "src/client/unreadable.h"

namespace keelson::detail {
namespace {

// The warning names the object, so that its owner can mend it.
Result<Value> parse_object_text(std::string_view text, MemberPath metadata_path) {
  Result<Value> parsed = parse_json(text);
  if (parsed) return parsed;
  Result<Value> marked = parse_json(with_unreadable_parts_marked(text));
  if (!marked) return Error("cannot read an object: " + parsed.error().message(), kMalformed);
  const Value& metadata = marked->at(metadata_path);
  const Key key(metadata["namespace"].as_string(), metadata["name"].as_string());
  log::warning("leaving out a part of an object that cannot be read",
               {{"object", key.text()},
                {"uid", metadata["uid"].as_string()},
                {"cause", parsed.error().message()}});
  return marked;
}

Result<WatchEvent::Type> change_named(std::string_view type) {
  if (type == "ADDED") return WatchEvent::Type::added;
  if (type == "MODIFIED") return WatchEvent::Type::modified;
  if (type == "DELETED") return WatchEvent::Type::deleted;
  return Error("an event has the unknown type " + quote(type), kMalformed);
}

WatchEvent bookmark_of(const Object& object) {
  const bool ends_list = object.annotation("k8s.io/initial-events-end") == "true";
  return {ends_list ? WatchEvent::Type::list_end : WatchEvent::Type::bookmark, object};
}

Result<Value> whole_value(Result<protobuf::Decoded> decoded) {
  if (!decoded) return Error("cannot read an object: " + decoded.error().message(), kMalformed);
  if (!decoded->is_whole) return Error("an object has a field that is not known", kUnknownField);
  return std::move(decoded->value);
}

}  // namespace

ObjectDecoder::ObjectDecoder(const Query& query, Decoding decoding)
    : api_version_(query.resource.api_version()),
      kind_(query.resource.kind),
      metadata_only_(query.metadata_only),
      decoding_(std::move(decoding)) {}

Result<Object> ObjectDecoder::item(std::string_view text) const {
  std::string buffer;
  const std::string_view wanted =
      decoding_.managed_fields ? text : without_member(text, {"metadata", "managedFields"}, buffer);
  KEELSON_TRY(const Value document, parse_object_text(wanted, {"metadata"}));
  return object_from(document, text);
}

Result<WatchEvent> ObjectDecoder::event(std::string_view text) const {
  std::string buffer;
  const std::string_view wanted =
      decoding_.managed_fields
          ? text
          : without_member(text, {"object", "metadata", "managedFields"}, buffer);
  KEELSON_TRY(const Value event, parse_object_text(wanted, {"object", "metadata"}));
  return event_from(event["type"].as_string(), event["object"],
                    decoding_.wire_json ? member_text(text, {"object"}) : "");
}

Result<Object> ObjectDecoder::protobuf_item(std::string_view bytes) const {
  const protobuf::Type own{api_version_.as_string(), kind_.as_string()};
  KEELSON_TRY(const Value document,
              whole_value(protobuf::decode_item(
                  metadata_only_ ? protobuf::kPartialObjectMetadata : own, bytes,
                  {.outline = decoding_.outline, .managed_fields = decoding_.managed_fields})));
  return object_from(document, "");
}

Result<WatchEvent> ObjectDecoder::protobuf_event(std::string_view frame) const {
  const Result<protobuf::Event> event = protobuf::read_event(frame);
  if (!event) return Error(event.error().message(), kMalformed);
  Value outline = decoding_.outline;
  if (event->type == "ERROR") outline = Value();
  if (event->type == "BOOKMARK") outline = Value::map({{"metadata", true}});
  KEELSON_TRY(
      const Value document,
      whole_value(protobuf::decode(
          event->object, {.outline = outline, .managed_fields = decoding_.managed_fields})));
  return event_from(event->type, document, "");
}

Result<WatchEvent> ObjectDecoder::event_from(std::string_view type, const Value& document,
                                             std::string_view text) const {
  if (type == "ERROR") {
    return status_error(static_cast<int>(document["code"].as_integer(500)), document,
                        Wording::whole);
  }
  if (document.at({"metadata", "resourceVersion"}).as_string().empty()) {
    return Error("an event has no resourceVersion", kMalformed);
  }
  if (type == "BOOKMARK") return bookmark_of(Object(completed(document)));
  KEELSON_TRY(const WatchEvent::Type change, change_named(type));
  KEELSON_TRY(Object object, object_from(document, text));
  return WatchEvent{change, std::move(object)};
}

Value ObjectDecoder::completed(const Value& document) const {
  if (metadata_only_) {
    return Value::map(
        {{"apiVersion", api_version_}, {"kind", kind_}, {"metadata", document["metadata"]}});
  }
  if (document.contains("apiVersion") && document.contains("kind")) return document;
  return document.with("apiVersion", api_version_).with("kind", kind_);
}

Result<Object> ObjectDecoder::object_from(const Value& document, std::string_view text) const {
  Object object(completed(document));
  if (object.name().empty()) return Error("an object has no name", kMalformed);
  if (!decoding_.wire_json) return object;
  if (text.empty()) return Error("cannot find an event's object", kMalformed);
  WireJson wire{"{"};
  if (!document.contains("kind")) wire.text += fmt::format(R"("kind":{},)", to_json(kind_));
  if (!document.contains("apiVersion")) {
    wire.text += fmt::format(R"("apiVersion":{},)", to_json(api_version_));
  }
  wire.text += text.substr(1);
  return object.with_attachment(std::move(wire));
}

}  // namespace keelson::detail
