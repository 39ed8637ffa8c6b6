#include "src/client/unreadable.h"

#include "keelson/value/json.h"

#include "src/client/json_scan.h"

namespace keelson::detail {
namespace {

// With its quotes and its backslash, this cannot be a part of another string.
constexpr std::string_view kUnreadableMark = R"("\u0000keelson cannot read this")";

bool opens_container(char byte) { return byte == '{' || byte == '['; }
bool opens_number(char byte) { return byte == '-' || (byte >= '0' && byte <= '9'); }

std::string_view first_value(std::string_view json) {
  return json.substr(0, opens_number(json.front()) ? json.find_first_not_of("+-.0123456789eE")
                                                   : ValueScanner().advance(json));
}

}  // namespace

std::string with_unreadable_parts_marked(std::string_view json) {
  std::string out;
  out.reserve(json.size());
  std::size_t depth = 0;
  while (!json.empty()) {
    const char byte = json.front();
    const bool is_too_deep = opens_container(byte) && depth == kMaxDepth;
    if (is_too_deep || byte == '"' || opens_number(byte)) {
      const std::string_view value = first_value(json);
      out += !is_too_deep && parse_json(value) ? value : kUnreadableMark;
      json.remove_prefix(value.size());
      continue;
    }
    if (opens_container(byte)) ++depth;
    if (byte == '}' || byte == ']') --depth;
    out += byte;
    json.remove_prefix(1);
  }
  return out;
}

bool has_unreadable_mark(std::string_view json) { return json.contains(kUnreadableMark); }

}  // namespace keelson::detail
