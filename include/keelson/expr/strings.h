#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

// Text as Go treats it, which is what expressions written for Kyverno and Kubernetes expect: UTF-8,
// in which each invalid byte counts as one character, U+FFFD. Any thread.
namespace keelson::expr {

// The longest text that an expression may build.
inline constexpr std::size_t kMaxTextBytes = 64U << 20U;
Error text_too_long();

// Removes the first character of `text`, which must have one, and gives it.
char32_t take_character(std::string_view& text);
void append_character(std::string& out, char32_t character);
bool is_utf8(std::string_view text);
std::size_t count_characters(std::string_view text);
// Where the character with this index begins, or the size of the text.
std::size_t character_offset(std::string_view text, std::size_t index);
std::string reverse_characters(std::string_view text);

// Unicode's one-to-one mappings.
std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);

// Without the leading and trailing characters that occur in `unwanted`.
std::string_view trim_characters(std::string_view text, std::string_view unwanted);
// At most `limit` pieces, or all when it is negative. An empty separator gives the characters.
std::vector<std::string_view> split_text(std::string_view text, std::string_view separator,
                                         std::int64_t limit = -1);
// Replaces at most `limit` occurrences, or all when it is negative.
Result<std::string> replace_text(std::string_view text, std::string_view from, std::string_view to,
                                 std::int64_t limit = -1);
// As std::string_view::find, in linear time whatever the texts are.
std::size_t find_text(std::string_view text, std::string_view wanted, std::size_t from = 0);

// A decimal or hexadecimal number with an optional sign, "Inf" or "NaN"; nothing when too large.
std::optional<double> parse_real(std::string_view text);
// The shortest text that parses back to the same number. It has an exponent when the magnitude is
// below 10^-4, or at least 10^`exponent_from`.
std::string format_real(double number, int exponent_from = 21);
std::string encode_hex(std::string_view bytes);

}  // namespace keelson::expr
