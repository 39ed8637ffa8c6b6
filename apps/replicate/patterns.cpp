#include "apps/replicate/patterns.h"

#include <re2/re2.h>

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

namespace keelson::replicate {
namespace {

constexpr std::int64_t kMaxExpressionBytes = 128 << 10;
// The limit for a whole list of patterns, so that one annotation cannot exhaust the process's
// memory or time. A usual expression compiles to 20 instructions of 8 bytes each.
constexpr std::int64_t kMaxInstructions = 100'000;

// Whether `piece` ends inside a repeat count, as "a{1" does in "a{1,3}".
bool ends_in_count(std::string_view piece) {
  const std::size_t last = piece.find_last_not_of("0123456789");
  return last != std::string_view::npos && piece[last] == '{' && last + 1 < piece.size();
}

std::vector<std::string_view> split_patterns(std::string_view list) {
  std::vector<std::string_view> patterns;
  for (const std::string_view piece : split(list, ',')) {
    if (!patterns.empty() && ends_in_count(patterns.back())) {
      patterns.back() = std::string_view(patterns.back().begin(), piece.end());
    } else {
      patterns.push_back(piece);
    }
  }
  return patterns;
}

// kubernetes-replicator puts "^" in front, and Go reads "^*" as "start anywhere".
std::string with_leading_wildcard(std::string_view pattern) {
  if (pattern.starts_with("^*")) pattern.remove_prefix(1);
  return (pattern.starts_with('*') ? "." : "") + std::string(pattern);
}

// Whether it asks, outside escapes and classes, for a character that no namespace's name has.
bool has_foreign_character(std::string_view pattern) {
  constexpr std::string_view kUsable = "abcdefghijklmnopqrstuvwxyz0123456789-.*+?()|^$";
  // Flags and named groups change what letters mean, and so do some escapes.
  if (pattern.contains("(?") || pattern.contains('\\')) return false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '[') {
      at = pattern.find(']', at);
      while (at < pattern.size() && pattern[at - 1] == ':') at = pattern.find(']', at + 1);
    } else if (pattern[at] == '{') {
      at = pattern.find_first_not_of("0123456789,", at + 1);
      if (at >= pattern.size() || pattern[at] != '}') return true;
    } else if (!kUsable.contains(pattern[at])) {
      return true;
    }
    if (at >= pattern.size()) break;
  }
  return false;
}

// Recognizes patterns that compile but do not match what their author meant. Followed literally,
// they would delete replicas, or copy a Secret into the namespaces that they were meant to exclude.
std::string_view likely_mistake(std::string_view pattern, Patterns::Match match) {
  if (has_foreign_character(pattern)) {
    return "has a character that no namespace has: names are lower case, with digits and dashes";
  }
  const bool is_glob =
      pattern.ends_with("-*") || pattern.contains("-*|") || pattern.contains("-*-");
  if (is_glob && match == Patterns::Match::whole_name) {
    return "is a regular expression, in which -* only repeats the dash: write -.*";
  }
  return {};
}

}  // namespace

Patterns::Patterns(std::string_view list, Match match) : match_(match) {
  for (const std::string_view piece : split_patterns(list)) {
    const std::string_view pattern = trim(piece);
    if (pattern.empty()) continue;
    const std::string refusal = add(pattern);
    if (!refusal.empty() && problem_.empty()) problem_ = quote(pattern) + " " + refusal;
  }
  std::ranges::sort(names_);
  names_.erase(std::ranges::unique(names_).begin(), names_.end());
}

std::string Patterns::add(std::string_view pattern) {
  if (match_ == Match::whole_name && is_dns_label(pattern)) {
    names_.emplace_back(pattern);
    return {};
  }
  if (pattern.find_first_of(" \t\r\n;\"'") != std::string_view::npos) {
    return "cannot match a namespace: separate names with commas, without quotes";
  }
  if (expressions_.size() == kMaxExpressions) {
    return fmt::format("is past the limit of {} regular expressions", kMaxExpressions);
  }
  if (instructions_ > kMaxInstructions) return "is past the limit of a list's compiled size";
  re2::RE2::Options options(re2::RE2::Quiet);
  options.set_max_mem(kMaxExpressionBytes);
  auto expression = std::make_shared<const re2::RE2>(with_leading_wildcard(pattern), options);
  const bool is_too_large = expression->error_code() == re2::RE2::ErrorPatternTooLarge;
  instructions_ += is_too_large ? kMaxExpressionBytes / 8 : std::max(expression->ProgramSize(), 0);
  if (!expression->ok()) {
    const std::string& error = expression->error();
    return fmt::format("is not a regular expression: {}", error.substr(0, error.find(':')));
  }
  expressions_.push_back(std::move(expression));
  return std::string(likely_mistake(pattern, match_));
}

bool Patterns::matches(std::string_view name) const {
  const re2::StringPiece text(name.data(), name.size());
  return std::ranges::binary_search(names_, name) ||
         std::ranges::any_of(expressions_, [&](const auto& expression) {
           return match_ == Match::whole_name ? re2::RE2::FullMatch(text, *expression)
                                              : re2::RE2::PartialMatch(text, *expression);
         });
}

}  // namespace keelson::replicate
