#include "src/client/encodings.h"

#include <algorithm>
#include <array>

#include "keelson/api/protobuf.h"
#include "keelson/value/json.h"

#include "src/client/unreadable.h"

namespace keelson {
namespace {

// The member that stands for what an answer lacks. No kind has one of this name.
constexpr std::string_view kUnknownFieldsMember = "(unknown)";

// The server keeps a ControllerRevision's data as the bytes that it was sent, and other controllers
// compare those with what Go would write. Go escapes five characters more than JSON asks for.
std::string json_body_of(const Object& object) {
  std::string json = to_json(object.value());
  if (object.kind() != "ControllerRevision") return json;
  constexpr auto kEscapes = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"<", "\\u003c"},
      {">", "\\u003e"},
      {"&", "\\u0026"},
      {"\xE2\x80\xA8", "\\u2028"},
      {"\xE2\x80\xA9", "\\u2029"},
  });
  std::string escaped;
  for (std::string_view rest = json; !rest.empty();) {
    const auto* found = std::ranges::find_if(
        kEscapes, [&](const auto& escape) { return rest.starts_with(escape.first); });
    escaped += found != kEscapes.end() ? found->second : rest.substr(0, 1);
    rest.remove_prefix(found != kEscapes.end() ? found->first.size() : 1);
  }
  return escaped;
}

}  // namespace

bool lacks_unknown_fields(const Object& answer) {
  return answer.value()[kUnknownFieldsMember].as_string() == detail::kUnreadableText;
}

namespace detail {

bool Encodings::uses_protobuf(const ClientOptions& client, const Resource& resource) const {
  return client.protobuf && protobuf::knows({resource.api_version(), resource.kind}) &&
         (json_only_.empty() || !json_only_.contains(resource.qualified_name()));
}

EncodedBody encode_object(const Object& object, bool allows_protobuf) {
  std::optional<std::string> bytes =
      allows_protobuf ? protobuf::encode(object.value()) : std::nullopt;
  // Only in JSON can the marker be told from a user's text that contains it.
  if (!bytes || bytes->contains(kUnreadableText)) return {.bytes = json_body_of(object)};
  return {.content_type = protobuf::kContentType, .bytes = *std::move(bytes)};
}

Result<Value> parse_answer(std::string_view body) {
  if (body.empty()) return Value();
  Result<Value> value = parse_json(body);
  if (!value) return value.error().within("cannot read the server's answer");
  return value;
}

Result<Object> decode_answer(std::string_view body, WriteOptions::Answer needed) {
  if (!protobuf::is_encoded(body)) {
    KEELSON_TRY(Value value, parse_answer(body));
    if (!value.is_map()) return Error("the server's answer is not an object");
    return Object(std::move(value));
  }
  using enum WriteOptions::Answer;
  const Result<protobuf::Decoded> decoded = protobuf::decode(
      body, {.outline = needed == metadata ? Value::map({{"metadata", true}}) : Value(),
             .managed_fields = needed == whole});
  if (!decoded) return decoded.error().within("cannot read the server's answer");
  return Object(decoded->is_whole ? decoded->value
                                  : decoded->value.with(kUnknownFieldsMember, kUnreadableText));
}

}  // namespace detail
}  // namespace keelson
