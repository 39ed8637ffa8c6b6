#include "keelson/expr/strings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstring>
#include <cwctype>

#include "keelson/base/text.h"
#include "keelson/expr/jmespath.h"

namespace keelson::expr {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool is_ascii_byte(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

std::string change_case(std::string_view text, bool upper) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    char32_t character = take_character(text);
    if (character < 0x80) {
      const char32_t first = upper ? U'a' : U'A';
      if (character >= first && character < first + 26) character ^= 0x20U;
    } else if (static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
               kUnicode != nullptr) {
      character = upper ? towupper_l(character, kUnicode) : towlower_l(character, kUnicode);
    }
    append_character(out, character);
  }
  return out;
}

}  // namespace

Error text_too_long() {
  return Error(fmt::format("the result would be longer than {} MiB", kMaxTextBytes >> 20U),
               jmespath::kLimitExceeded);
}

char32_t take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const std::string_view whole = text;
  text.remove_prefix(1);
  if (first < 0x80) return first;
  const auto length = static_cast<std::size_t>(std::countl_one(first));
  if (length < 2 || length > 4 || whole.size() < length) return kReplacement;
  char32_t character = first & (0x7FU >> length);
  for (const char byte : whole.substr(1, length - 1)) {
    const auto next = static_cast<unsigned char>(byte);
    if ((next & 0xC0U) != 0x80) return kReplacement;
    character = (character << 6U) | (next & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = character >= 0xD800 && character <= 0xDFFF;
  if (character < kLeast[length] || character > 0x10FFFF || surrogate) return kReplacement;
  text.remove_prefix(length - 1);
  return character;
}

void append_character(std::string& out, char32_t character) {
  if (character < 0x80) {
    out += static_cast<char>(character);
    return;
  }
  unsigned following = character < 0x800 ? 1 : 2;
  if (character >= 0x10000) following = 3;
  out += static_cast<char>((0xFF80U >> following) | (character >> (6 * following)));
  while (following-- > 0)
    out += static_cast<char>(0x80U | ((character >> (6 * following)) & 0x3FU));
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t before = text.size();
    if (take_character(text) == kReplacement && before - text.size() == 1) return false;
  }
  return true;
}

std::size_t count_characters(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), is_ascii_byte)) return text.size();
  std::size_t count = 0;
  for (; !text.empty(); ++count) take_character(text);
  return count;
}

std::size_t character_offset(std::string_view text, std::size_t index) {
  std::string_view rest = text;
  for (; index > 0 && !rest.empty(); --index) take_character(rest);
  return text.size() - rest.size();
}

std::string reverse_characters(std::string_view text) {
  std::string out(text.size(), '\0');
  while (!text.empty()) {
    const std::string_view before = text;
    take_character(text);
    before.copy(out.data() + text.size(), before.size() - text.size());
  }
  return out;
}

std::string upper_case(std::string_view text) { return change_case(text, true); }
std::string lower_case(std::string_view text) { return change_case(text, false); }

std::string_view trim_characters(std::string_view text, std::string_view unwanted) {
  std::u32string set;
  while (!unwanted.empty()) set += take_character(unwanted);
  std::sort(set.begin(), set.end());
  const char* begin = nullptr;
  const char* end = nullptr;
  while (!text.empty()) {
    const char* at = text.begin();
    if (std::binary_search(set.begin(), set.end(), take_character(text))) continue;
    if (begin == nullptr) begin = at;
    end = text.begin();
  }
  return {begin, end};
}

std::size_t find_text(std::string_view text, std::string_view wanted, std::size_t from) {
  if (wanted.size() < 16 || from > text.size()) return text.find(wanted, from);
  const void* found = memmem(text.data() + from, text.size() - from, wanted.data(), wanted.size());
  if (found == nullptr) return std::string_view::npos;
  return static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

std::vector<std::string_view> split_text(std::string_view text, std::string_view separator,
                                         std::int64_t limit) {
  std::vector<std::string_view> pieces;
  if (limit == 0 || (text.empty() && separator.empty())) return pieces;
  while (std::ssize(pieces) + 1 != limit) {
    const std::size_t at =
        separator.empty() ? character_offset(text, 1) : find_text(text, separator);
    if (at >= text.size()) break;
    pieces.push_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

Result<std::string> replace_text(std::string_view text, std::string_view from, std::string_view to,
                                 std::int64_t limit) {
  std::string out;
  for (std::int64_t count = 0; count != limit; ++count) {
    std::size_t at = find_text(text, from);
    if (from.empty() && count > 0) {
      at = text.empty() ? std::string_view::npos : character_offset(text, 1);
    }
    if (at == std::string_view::npos) break;
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
    if (out.size() > kMaxTextBytes) return text_too_long();
  }
  return std::move(out.append(text));
}

std::optional<double> parse_real(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal && text.find_first_of("pP") == std::string_view::npos) return std::nullopt;
  if (hexadecimal) text.remove_prefix(2);
  if (text.empty() || text.front() == '-' || text.back() == ')') return std::nullopt;
  double number = 0;
  const auto [end, status] =
      std::from_chars(text.begin(), text.end(), number,
                      hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (end != text.end()) return std::nullopt;
  // As in Go, a number that underflows is zero, and one that overflows is an error.
  const bool tiny = text.contains("e-") || text.contains("E-") || text.starts_with("0.");
  if (status != std::errc() && !tiny) return std::nullopt;
  return negative ? -number : number;
}

std::string format_real(double number, int exponent_from) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Inf" : "+Inf";
  std::array<char, 64> buffer{};
  char* end =
      std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::scientific).ptr;
  const std::string_view scientific(buffer.begin(), end);
  const std::size_t mark = scientific.find('e');
  const std::int64_t exponent = parse_integer(scientific.substr(mark + 1)).value_or(0);
  if (exponent < -4 || exponent >= exponent_from) return std::string(scientific);
  end = std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed).ptr;
  return {buffer.begin(), end};
}

std::string encode_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  for (const char byte : bytes) {
    out += kDigits[static_cast<unsigned char>(byte) >> 4U];
    out += kDigits[static_cast<unsigned char>(byte) & 15U];
  }
  return out;
}

}  // namespace keelson::expr
