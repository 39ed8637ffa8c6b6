#include "keelson/api/names.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson {
namespace {

constexpr std::size_t kLongestLabel = 63;
constexpr std::size_t kLongestSubdomain = 253;

bool is_lower_or_digit(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9');
}

bool is_letter_or_digit(char byte) {
  return is_lower_or_digit(byte) || (byte >= 'A' && byte <= 'Z');
}

bool is_word(std::string_view text, bool (*anywhere)(char), std::string_view inside) {
  return !text.empty() && anywhere(text.front()) && anywhere(text.back()) &&
         std::ranges::all_of(text,
                             [&](char byte) { return anywhere(byte) || inside.contains(byte); });
}

bool is_dns_word(std::string_view text) { return is_word(text, is_lower_or_digit, "-"); }

}  // namespace

bool is_dns_label(std::string_view text) {
  return text.size() <= kLongestLabel && is_dns_word(text);
}

bool is_dns_subdomain(std::string_view text) {
  return text.size() <= kLongestSubdomain && std::ranges::all_of(split(text, '.'), is_dns_word);
}

bool is_qualified_name(std::string_view text) {
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos) {
    if (!is_dns_subdomain(text.substr(0, slash))) return false;
    text.remove_prefix(slash + 1);
  }
  return !text.empty() && is_label_value(text);
}

bool is_label_value(std::string_view text) {
  return text.empty() || (text.size() <= kLongestLabel && is_word(text, is_letter_or_digit, "-_."));
}

bool is_path_segment(std::string_view text) {
  return !text.empty() && text != "." && text != ".." &&
         text.find_first_of("/%") == std::string_view::npos;
}

}  // namespace keelson
