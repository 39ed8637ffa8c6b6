#include "src/value/yaml_scalar.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace keelson {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

std::optional<Value> resolve_word(std::string_view text) {
  if (text.size() > 5) return std::nullopt;
  if (is_one_of(text, {"true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON"})) {
    return Value(true);
  }
  if (is_one_of(text,
                {"false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF"})) {
    return Value(false);
  }
  if (is_one_of(text, {"~", "null", "Null", "NULL"})) return Value();
  return std::nullopt;
}

int take_base(std::string_view& digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  const std::size_t prefix = std::string_view("xXbBoO").find(digits[1]);
  if (prefix == std::string_view::npos) return 8;
  digits.remove_prefix(2);
  return std::array{16, 2, 8}[prefix / 2];
}

std::optional<Value> resolve_integer(std::string_view digits, bool negative) {
  const int base = take_base(digits);
  std::uint64_t magnitude = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, magnitude, base);
  if (error != std::errc() || end != last) return std::nullopt;
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  if (!negative)
    return magnitude <= kLargest ? Value(magnitude) : Value(static_cast<double>(magnitude));
  if (magnitude > kLargest + 1) return std::nullopt;
  return Value(0 - magnitude);
}

std::optional<Value> resolve_real(std::string_view digits, bool negative) {
  if (digits.starts_with('-') ||
      digits.find_first_not_of("0123456789.eE+-") != std::string_view::npos) {
    return std::nullopt;
  }
  double number = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  // Too small is zero, but too large is a string, such as the commit 1234e5678.
  const bool underflow = error == std::errc::result_out_of_range && digits.contains('-');
  if (end != last || (error != std::errc() && !underflow)) return std::nullopt;
  if (negative) number = -number;
  if (std::abs(number) < 0x1p63 && number == std::trunc(number)) {
    return Value(static_cast<std::int64_t>(number));
  }
  return Value(number);
}

std::optional<Value> resolve_number(std::string_view text) {
  if (is_one_of(text, {".nan", ".NaN", ".NAN"})) return Value(std::nan(""));
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (is_one_of(text, {".inf", ".Inf", ".INF"})) return Value(negative ? -HUGE_VAL : HUGE_VAL);
  std::string without_separators;
  if (text.contains('_')) {
    without_separators = text;
    std::erase(without_separators, '_');
    text = without_separators;
  }
  if (auto integer = resolve_integer(text, negative)) return integer;
  return resolve_real(text, negative);
}

template <class Real>
std::string format_shortest(Real number) {
  if (std::isnan(number)) return ".nan";
  if (std::isinf(number)) return number < 0 ? "-.inf" : ".inf";
  const Real magnitude = std::abs(number);
  const bool fixed = magnitude == 0 || (magnitude >= Real(1e-4) && magnitude < Real(1e6));
  std::array<char, 40> text{};
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), number,
                        fixed ? std::chars_format::fixed : std::chars_format::scientific)
              .ptr};
}

}  // namespace

std::optional<Value> resolve_plain_scalar(std::string_view text) {
  if (text.empty()) return Value();
  const char first = text.front();
  if ((first >= '0' && first <= '9') || first == '-' || first == '+' || first == '.') {
    return resolve_number(text);
  }
  return resolve_word(text);
}

std::string format_yaml_real(double number) { return format_shortest(number); }
std::string format_yaml_real(float number) { return format_shortest(number); }

}  // namespace keelson
