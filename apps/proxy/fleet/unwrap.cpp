#include "apps/proxy/fleet/unwrap.h"

#include <algorithm>
#include <functional>

#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/fleet/members/origin.h"

namespace keelson::proxy::fleet {
namespace {

constexpr std::string_view kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";

// A version vector is a JSON map in base64url, so it begins with the encoding of `{"`.
bool looks_like_vector(std::string_view text) {
  return text.starts_with("eyJ") || text.starts_with("eyI");
}

bool has_marks(std::string_view bytes) {
  return bytes.contains("cached-from-cluster") || bytes.contains("eyJ") || bytes.contains("eyI");
}

Error from_elsewhere(const Destination& destination) {
  return Error(fmt::format("the object was not read from the cluster {}, where this request goes",
                           destination.cluster),
               "Conflict", 409);
}

Result<std::string> own_version(std::string_view text, const Destination& destination) {
  if (text.empty() || parse_version(text)) return std::string(text);
  if (!destination.is_inferred && !looks_like_vector(text)) return std::string(text);
  KEELSON_TRY(const VersionVector versions, parse_vector(text));
  const auto found = versions.find(destination.cluster);
  if (found == versions.end()) return from_elsewhere(destination);
  return std::to_string(found->second);
}

Result<> check_origin(std::string_view origin, const Destination& destination) {
  if (!destination.is_inferred || origin.empty() || origin == destination.cluster) return {};
  return from_elsewhere(destination);
}

// kubectl copies whatever it applies into the last-applied annotation, so the merged view's
// additions must be removed there too.
std::string unwrap_last_applied(std::string_view text) {
  const Value given = has_marks(text) ? parse_json(text).value_or(Value()) : Value();
  Value clean = given;
  if (given.at({"metadata", "annotations"}).contains(kOriginAnnotation)) {
    clean = clean.without({"metadata", "annotations", kOriginAnnotation});
  }
  if (looks_like_vector(given.at({"metadata", "resourceVersion"}).as_string())) {
    clean = clean.without({"metadata", "resourceVersion"});
  }
  return clean == given ? std::string(text) : to_json(clean) + "\n";
}

// An object, a patch that is shaped like one, DeleteOptions or an Eviction.
Result<Value> unwrap_document(Value document, const Destination& destination) {
  const auto unwrap_version = [&](Value::Path path) -> Result<> {
    if (!document.at(path).is_string()) return {};
    KEELSON_TRY(const std::string own, own_version(document.at(path).as_string(), destination));
    document = document.with(path, own);
    return {};
  };
  KEELSON_CHECK(unwrap_version({"metadata", "resourceVersion"}));
  KEELSON_CHECK(unwrap_version({"preconditions", "resourceVersion"}));
  KEELSON_CHECK(unwrap_version({"deleteOptions", "preconditions", "resourceVersion"}));
  const Value annotations = document.at({"metadata", "annotations"});
  if (const Value& applied = annotations[kLastApplied]; applied.is_string()) {
    document = document.with({"metadata", "annotations", kLastApplied},
                             unwrap_last_applied(applied.as_string()));
  }
  if (!annotations.contains(kOriginAnnotation)) return document;
  KEELSON_CHECK(check_origin(annotations[kOriginAnnotation].as_string(), destination));
  return annotations.size() == 1 ? document.without({"metadata", "annotations"})
                                 : document.without({"metadata", "annotations", kOriginAnnotation});
}

// Unwraps the value as the part of an object that stands at the pointer.
Result<Value> unwrap_at(std::string_view pointer, const Value& value,
                        const Destination& destination) {
  const Result<std::vector<std::string>> steps = parse_pointer(pointer);
  if (!steps || steps->size() > 3 || (!steps->empty() && steps->front() != "metadata"))
    return value;
  Value document = value;
  for (std::size_t left = steps->size(); left > 0; --left) {
    document = Value::map({{(*steps)[left - 1], document}});
  }
  KEELSON_TRY(const Value clean, unwrap_document(document, destination));
  const Value* found = find_pointer(clean, pointer);
  return found != nullptr ? *found : Value::map();
}

Result<Value> unwrap_json_patch(const Value& patch, const Destination& destination) {
  std::string origin = "/metadata/annotations";
  append_pointer_token(origin, kOriginAnnotation);
  std::vector<Value> kept;
  for (const Value& operation : patch.items()) {
    if (operation["from"] == origin ||
        (operation["path"] == origin && operation.contains("from"))) {
      return fail("{} cannot be moved or copied: no member has it", kOriginAnnotation);
    }
    if (operation["path"] == origin) {
      KEELSON_CHECK(check_origin(operation["value"].as_string(), destination));
    } else if (operation.contains("value")) {
      KEELSON_TRY(const Value value,
                  unwrap_at(operation["path"].as_string(), operation["value"], destination));
      kept.push_back(operation.with("value", value));
    } else {
      kept.push_back(operation);
    }
  }
  return Value::array(std::move(kept));
}

Result<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80U) return number;
  }
  return fail("the body is not valid protobuf");
}

// The new bytes of a field, or nothing to drop it.
using Edited = Result<std::optional<std::string>>;
using Edit = std::function<Edited(std::string_view)>;

// Edits each length-delimited field that `path` leads to in a protobuf message.
Edited edit_fields(std::string_view message, std::span<const unsigned> path, const Edit& edit) {
  if (path.empty()) return edit(message);
  std::string out;
  while (!message.empty()) {
    const std::string_view start = message;
    KEELSON_TRY(const std::uint64_t tag, take_varint(message));
    const std::size_t tag_size = start.size() - message.size();
    const std::uint64_t type = tag & 7U;
    std::uint64_t size = type == 1 ? 8 : 4;
    if (type == 0 || type == 2) {
      KEELSON_TRY(const std::uint64_t number, take_varint(message));
      size = type == 2 ? number : 0;
    }
    if (size > message.size()) return fail("the body is not valid protobuf");
    const std::string_view content = message.substr(0, size);
    message.remove_prefix(size);
    if (type != 2 || tag >> 3U != path.front()) {
      out += start.substr(0, start.size() - message.size());
      continue;
    }
    KEELSON_TRY(const std::optional<std::string> next, edit_fields(content, path.subspan(1), edit));
    if (!next) continue;
    out += start.substr(0, tag_size);
    for (size = next->size(); size >= 0x80U; size >>= 7U) out += static_cast<char>(size | 0x80U);
    out.append(1, static_cast<char>(size)).append(*next);
  }
  return out;
}

std::string field_at(std::string_view message, const std::vector<unsigned>& path) {
  std::string found;
  std::ignore = edit_fields(message, path, [&](std::string_view bytes) -> Edited {
    found = bytes;
    return std::nullopt;
  });
  return found;
}

// The numbers are those of runtime.Unknown, ObjectMeta, DeleteOptions and Eviction.
Result<std::string> unwrap_protobuf(std::string_view body, const Destination& destination) {
  constexpr std::size_t kMagicBytes = 4;
  const Edit version = [&](std::string_view text) -> Edited {
    KEELSON_TRY(std::string own, own_version(text, destination));
    return own;
  };
  const Edit annotation = [&](std::string_view entry) -> Edited {
    const std::string name = field_at(entry, {1});
    if (name == kLastApplied) {
      return edit_fields(entry, std::vector{2U},
                         [](std::string_view text) -> Edited { return unwrap_last_applied(text); });
    }
    if (name != kOriginAnnotation) return std::string(entry);
    KEELSON_CHECK(check_origin(field_at(entry, {2}), destination));
    return std::nullopt;
  };
  std::string message(body.substr(std::min(kMagicBytes, body.size())));
  const std::string kind = field_at(message, {1, 2});
  std::vector<std::pair<std::vector<unsigned>, Edit>> edits = {{{2, 1, 6}, version},
                                                               {{2, 1, 12}, annotation}};
  if (kind == "DeleteOptions") edits = {{{2, 2, 2}, version}};
  if (kind == "Eviction") edits.push_back({{2, 2, 2, 2}, version});
  for (const auto& [path, edit] : edits) {
    KEELSON_TRY(const std::optional<std::string> edited, edit_fields(message, path, edit));
    message = edited.value_or("");
  }
  return std::string(body.substr(0, kMagicBytes)) + message;
}

Result<> unwrap_body(http::Request& request, const Destination& destination) {
  const std::string type = to_lower(trim(split(request.headers.get("content-type"), ';').front()));
  if (type.ends_with("protobuf")) {
    if (!has_marks(request.body)) return {};
    KEELSON_TRY(request.body, unwrap_protobuf(request.body, destination));
    return {};
  }
  const bool is_yaml = type.ends_with("yaml");
  Result<Value> given = parse_json(request.body);
  if (!given && is_yaml) given = parse_yaml(request.body);
  if (!given) {
    // With nothing to unwrap, a malformed body is passed on, and the member says what is wrong.
    if (!has_marks(request.body)) return {};
    if (!type.ends_with("cbor")) return given.error().within("the body");
    return Error("an object of the merged view cannot be written in CBOR", "UnsupportedMediaType",
                 415);
  }
  KEELSON_TRY(const Value clean, given->is_array() ? unwrap_json_patch(*given, destination)
                                                   : unwrap_document(*given, destination));
  if (clean != *given) request.body = to_json(clean);
  return {};
}

// A delete's precondition may stand in the query.
Result<> unwrap_query(std::string& target, const Destination& destination) {
  KEELSON_TRY(const http::Target parsed, http::Target::parse(target));
  std::string query;
  bool has_changed = false;
  for (const auto& [name, text] : parsed.parameters) {
    KEELSON_TRY(const std::string own,
                name == "resourceVersion" ? own_version(text, destination) : text);
    has_changed = has_changed || own != text;
    query +=
        fmt::format("{}{}={}", query.empty() ? '?' : '&', http::escape(name), http::escape(own));
  }
  if (has_changed) target = target.substr(0, target.find('?')) + query;
  return {};
}

}  // namespace

Result<> unwrap(http::Request& request, const Destination& destination) {
  KEELSON_CHECK(unwrap_query(request.target, destination));
  return request.body.empty() ? Result<>() : unwrap_body(request, destination);
}

}  // namespace keelson::proxy::fleet
