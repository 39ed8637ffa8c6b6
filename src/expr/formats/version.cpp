#include <algorithm>
#include <charconv>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

namespace keelson::expr {
namespace {

bool is_numeric(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

Result<std::uint64_t> read_version_number(std::string_view text, std::string_view what) {
  if (!is_numeric(text))
    return fail("Invalid character(s) found in {} number {}", what, quote(text));
  if (text.size() > 1 && text[0] == '0') {
    return fail("{} number must not contain leading zeroes {}", what, quote(text));
  }
  std::uint64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) {
    return fail("{} number {} is empty or too large", what, quote(text));
  }
  return number;
}

// Cuts off what follows `mark`, and gives its dotted identifiers.
Result<std::vector<std::string>> take_identifiers(std::string_view& text, char mark) {
  std::vector<std::string> identifiers;
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return identifiers;
  for (const std::string_view identifier : split(text.substr(at + 1), '.')) {
    const auto allowed = [](unsigned char c) { return c == '-' || std::isalnum(c) != 0; };
    if (identifier.empty() || !std::ranges::all_of(identifier, allowed)) {
      return fail("Invalid identifier {} in a version", quote(identifier));
    }
    identifiers.emplace_back(identifier);
  }
  text = text.substr(0, at);
  return identifiers;
}

std::strong_ordering compare_identifiers(const std::string& left, const std::string& right) {
  if (is_numeric(left) != is_numeric(right)) return is_numeric(right) <=> is_numeric(left);
  if (is_numeric(left) && left.size() != right.size()) return left.size() <=> right.size();
  return left <=> right;
}

}  // namespace

Result<Version> Version::parse(std::string_view text) {
  if (text.empty()) return fail("Version string empty");
  Version version;
  KEELSON_CHECK(take_identifiers(text, '+'));
  KEELSON_TRY(version.prerelease, take_identifiers(text, '-'));
  for (const std::string& identifier : version.prerelease) {
    if (is_numeric(identifier)) KEELSON_CHECK(read_version_number(identifier, "prerelease"));
  }
  const auto parts = split(text, '.');
  if (parts.size() != 3) return fail("No Major.Minor.Patch elements found");
  constexpr std::array kNames = {"major", "minor", "patch"};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    KEELSON_TRY(version.numbers[i], read_version_number(parts[i], kNames[i]));
  }
  return version;
}

std::strong_ordering Version::compare(const Version& other) const {
  if (numbers != other.numbers) return numbers <=> other.numbers;
  if (prerelease.empty() || other.prerelease.empty()) {
    return prerelease.empty() <=> other.prerelease.empty();
  }
  return std::lexicographical_compare_three_way(prerelease.begin(), prerelease.end(),
                                                other.prerelease.begin(), other.prerelease.end(),
                                                compare_identifiers);
}

}  // namespace keelson::expr
