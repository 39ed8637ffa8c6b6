#include "src/value/json_pointer.h"

#include "keelson/base/text.h"
#include "keelson/value/patch.h"

namespace keelson {

std::optional<std::size_t> parse_pointer_index(std::string_view token) {
  if (token == "0") return 0;
  if (token.empty() || token.front() < '1' || token.front() > '9') return std::nullopt;
  return parse_integer(token);
}

Result<std::vector<std::string>> parse_pointer(std::string_view pointer) {
  std::vector<std::string> tokens;
  if (!pointer.empty() && !pointer.starts_with('/')) {
    return fail("the path {} must begin with /", quote(pointer));
  }
  for (std::size_t at = 0; at < pointer.size(); ++at) {
    if (pointer[at] == '/') {
      tokens.emplace_back();
    } else if (pointer[at] != '~') {
      tokens.back() += pointer[at];
    } else if (const std::string_view code = pointer.substr(++at, 1); code == "0" || code == "1") {
      tokens.back() += code == "0" ? '~' : '/';
    } else {
      return fail("the path {} must write ~ as ~0", quote(pointer));
    }
  }
  return tokens;
}

void append_pointer_token(std::string& pointer, std::string_view token) {
  pointer += '/';
  for (const char byte : token) {
    if (byte == '~' || byte == '/') {
      pointer += byte == '~' ? "~0" : "~1";
    } else {
      pointer += byte;
    }
  }
}

const Value* find_pointer(const Value& document, std::string_view pointer) {
  const auto tokens = parse_pointer(pointer);
  if (!tokens) return nullptr;
  const Value* found = &document;
  for (const std::string& token : *tokens) {
    if (found->is_array()) {
      const auto index = parse_pointer_index(token);
      found = index && *index < found->size() ? &found->items()[*index] : nullptr;
    } else {
      found = found->find(token);
    }
    if (found == nullptr) break;
  }
  return found;
}

}  // namespace keelson
