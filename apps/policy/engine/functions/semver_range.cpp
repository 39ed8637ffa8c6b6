#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

#include "apps/policy/engine/functions/groups.h"

namespace keelson::policy::functions {
namespace {

using expr::Version;

// Spaces separate conditions, but not an operator from its version.
std::vector<std::string> range_words(std::string_view range) {
  std::vector<std::string> words;
  for (const std::string_view word : split(range, ' ')) {
    if (!words.empty() && std::string_view("<>=").contains(words.back().back())) {
      words.back() += word;
    } else if (!word.empty()) {
      words.emplace_back(word);
    }
  }
  return words;
}

// Compares a version with a bound such as "1.2.3", or with all the versions that "1.2.x" or "1.x"
// covers.
Result<std::strong_ordering> place(const Version& version, std::string_view bound) {
  if (!bound.ends_with(".x")) {
    KEELSON_TRY(const Version exact, Version::parse(bound));
    return version.compare(exact);
  }
  // Kyverno reads "1.x.x" as "1.0.x".
  const bool whole_major = std::ranges::count(bound, '.') == 1;
  std::string lowest = std::string(bound) + (whole_major ? ".0" : "");
  std::ranges::replace(lowest, 'x', '0');
  KEELSON_TRY(Version edge, Version::parse(lowest));
  if (std::is_lt(version.compare(edge))) return std::strong_ordering::less;
  ++edge.numbers[whole_major ? 0 : 1];
  return std::is_lt(version.compare(edge)) ? std::strong_ordering::equal
                                           : std::strong_ordering::greater;
}

Result<bool> satisfies(const Version& version, std::string_view condition) {
  const std::size_t digit = condition.find_first_of("0123456789");
  if (digit == std::string_view::npos) {
    return fail("Could not get version from string: {}", quote(condition));
  }
  const std::string_view relation = condition.substr(0, digit);
  const auto order = place(version, condition.substr(digit));
  if (!order) return order.error().within("Could not parse Range " + quote(condition));
  if (relation.empty() || relation == "=" || relation == "==") return std::is_eq(*order);
  // In Kyverno, != is always false against a bound with a wildcard.
  if (relation == "!" || relation == "!=") return std::is_neq(*order) && !condition.ends_with(".x");
  if (relation == "<") return std::is_lt(*order);
  if (relation == "<=") return std::is_lteq(*order);
  if (relation == ">") return std::is_gt(*order);
  if (relation == ">=") return std::is_gteq(*order);
  return fail("Could not parse Range {}: Could not parse comparator {}", quote(condition),
              quote(relation));
}

}  // namespace

Result<Value> semver_compare(const Call& call) {
  // Kyverno takes what is not a version for 0.0.0.
  const Version version = Version::parse(text_at(call, 0)).value_or(Version{});
  const auto words = range_words(text_at(call, 1));
  if (!words.empty() && words.front() == "||") return fail("First element in range is '||'");
  if (words.empty() || words.back() == "||") return fail("Last element in range is '||'");
  bool any = false;
  bool all = true;
  for (const std::string& word : words) {
    if (word == "||") {
      any = std::exchange(all, true) || any;
      continue;
    }
    KEELSON_TRY(const bool satisfied, satisfies(version, word));
    all = all && satisfied;
  }
  return Value(any || all);
}

}  // namespace keelson::policy::functions
