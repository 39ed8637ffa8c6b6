#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

namespace keelson {

// Without leading and trailing ASCII white space.
std::string_view trim(std::string_view text);
// Every piece, empty ones too: an empty text gives one empty piece.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);
std::string to_lower(std::string_view ascii);
bool equal_ignoring_case(std::string_view left, std::string_view right);

// The whole text as a decimal integer with an optional sign.
std::optional<std::int64_t> parse_integer(std::string_view text);
// Go's booleans: 1, t, T, true, True, TRUE and their opposites.
std::optional<bool> parse_boolean(std::string_view text);

// Appends `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
void append_quoted(std::string& out, std::string_view text);
// Makes a user's text safe for a one-line message: it is quoted, escaped and cut at 200 bytes.
std::string quote(std::string_view text);

std::string encode_base64(std::string_view bytes);
// The standard alphabet with padding; line breaks are skipped. The error never quotes the text.
Result<std::string> decode_base64(std::string_view text);

// Lets unordered containers of std::string be searched with a string_view.
struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const {
    return std::hash<std::string_view>{}(text);
  }
};

}  // namespace keelson
