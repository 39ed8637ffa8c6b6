#include "apps/policy/engine/functions/functions.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "keelson/base/text.h"

#include "apps/policy/engine/functions/groups.h"

namespace keelson::policy {
namespace functions {

std::string plain_text(const Value& scalar) {
  if (scalar.is_bool()) return scalar.as_bool() ? "true" : "false";
  if (!scalar.is_number()) return std::string(scalar.as_string());
  const auto number = static_cast<float>(scalar.as_real());
  std::array<char, 64> buffer{};
  const bool large = std::abs(number) >= 1e7F && std::isfinite(number);
  std::string text(buffer.begin(),
                   std::to_chars(buffer.begin(), buffer.end(), number,
                                 large ? std::chars_format::scientific : std::chars_format::fixed)
                       .ptr);
  if (!large) return text;
  // Go pads the shortest digits with zeros, where C++ would give the exact ones.
  const auto exponent = parse_integer(text.substr(text.find('e') + 1)).value_or(0);
  text.erase(text.find('e'));
  std::erase(text, '.');
  text.resize(static_cast<std::size_t>(exponent) + (number < 0 ? 2 : 1), '0');
  return text;
}

std::int64_t whole_part(double number) {
  if (number >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  if (number > -0x1p63) return static_cast<std::int64_t>(number);
  return std::numeric_limits<std::int64_t>::min();
}

Error refuse(const Call& call, std::string_view why) {
  return fail("JMESPath function '{}': {}", call.name, why);
}

Error wrong_type(const Call& call, int position, std::string_view wanted) {
  return refuse(call, fmt::format("argument #{} is not of type {}", position, wanted));
}

}  // namespace functions

std::span<const jmespath::Function> kyverno_functions() {
  static const std::vector<jmespath::Function> kAll = [] {
    using namespace functions;  // NOLINT(google-build-using-namespace): just the five below.
    std::vector<Function> all;
    for (const auto group : {arithmetic_functions, collection_functions, encoding_functions,
                             text_functions, time_functions}) {
      std::ranges::move(group(), std::back_inserter(all));
    }
    std::ranges::sort(all, {}, &Function::name);
    return all;
  }();
  return kAll;
}

}  // namespace keelson::policy
