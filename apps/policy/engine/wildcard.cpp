#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

std::size_t after_character(std::string_view text, std::size_t at) {
  ++at;
  while (at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U) ++at;
  return at;
}

}  // namespace

bool wildcard_match(std::string_view pattern, std::string_view text) {
  // Only the latest star ever needs to take more text, so there is no deeper backtracking.
  std::size_t after_star = std::string_view::npos;
  std::size_t star_end = 0;
  std::size_t in_pattern = 0;
  std::size_t in_text = 0;
  while (in_text < text.size()) {
    const bool more = in_pattern < pattern.size();
    if (more && pattern[in_pattern] == '*') {
      after_star = ++in_pattern;
      if (after_star == pattern.size()) return true;
      star_end = in_text;
    } else if (more && pattern[in_pattern] == '?') {
      ++in_pattern;
      in_text = after_character(text, in_text);
    } else if (more && pattern[in_pattern] == text[in_text]) {
      ++in_pattern;
      ++in_text;
    } else if (after_star != std::string_view::npos) {
      in_pattern = after_star;
      in_text = star_end = after_character(text, star_end);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', in_pattern) == std::string_view::npos;
}

}  // namespace keelson::policy
