#include "keelson/api/quantity.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "keelson/base/text.h"

namespace keelson {
namespace {

__extension__ using Wide = __int128;

constexpr int kNano = -9;
constexpr int kMostDigits = 38;
constexpr int kLargestMagnitude = 1000;
constexpr std::int64_t kLargestInteger = std::numeric_limits<std::int64_t>::max();
// The suffixes in ascending order: decimal ones from 10^-9 in steps of 1000, and binary ones from
// 1024^0 in steps of 1024.
constexpr std::array<std::string_view, 10> kDecimalSuffixes{"n", "u", "m", "",  "k",
                                                            "M", "G", "T", "P", "E"};
constexpr std::array<std::string_view, 7> kBinarySuffixes{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

Wide magnitude_of(Wide number) { return number < 0 ? -number : number; }

int count_digits(Wide number) {
  int count = 0;
  for (; number != 0; number /= 10) ++count;
  return count;
}

// number * 10^places, unless that overflows.
std::optional<Wide> shifted(Wide number, int places) {
  for (; places > 0 && number != 0; --places) {
    if (__builtin_mul_overflow(number, 10, &number)) return std::nullopt;
  }
  return number;
}

struct Suffix {
  Quantity::Format format;
  // A power of 1024 for a binary suffix, and otherwise of 10.
  int power;
};

std::optional<Suffix> read_suffix(std::string_view text) {
  if (const auto* found = std::ranges::find(kDecimalSuffixes, text);
      found != kDecimalSuffixes.end()) {
    return Suffix{Quantity::Format::decimal_si,
                  kNano + (3 * static_cast<int>(found - kDecimalSuffixes.begin()))};
  }
  if (const auto* found = std::ranges::find(kBinarySuffixes, text);
      found != kBinarySuffixes.end()) {
    return Suffix{Quantity::Format::binary_si, static_cast<int>(found - kBinarySuffixes.begin())};
  }
  if (text.front() != 'e' && text.front() != 'E') return std::nullopt;
  const auto power = parse_integer(text.substr(1));
  if (!power) return std::nullopt;
  return Suffix{Quantity::Format::decimal_exponent,
                static_cast<int>(std::clamp<std::int64_t>(*power, -1'000'000, 1'000'000))};
}

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

void multiply_by_1024(std::string& digits) {
  int carry = 0;
  for (std::size_t at = digits.size(); at > 0; --at) {
    carry += (digits[at - 1] - '0') * 1024;
    digits[at - 1] = static_cast<char>('0' + (carry % 10));
    carry /= 10;
  }
  if (carry > 0) digits.insert(0, std::to_string(carry));
}

// Reads digits * 10^exponent, rounding up what lies below 10^-9 and adjusting `exponent` to fit.
std::optional<Wide> read_digits(std::string_view digits, int& exponent) {
  bool inexact = false;
  for (; !digits.empty() && (exponent < kNano || (!inexact && digits.back() == '0')); ++exponent) {
    inexact = inexact || digits.back() != '0';
    digits.remove_suffix(1);
  }
  exponent = std::max(exponent, kNano);
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  if (digits.size() > kMostDigits) return std::nullopt;
  Wide number = 0;
  for (const char digit : digits) number = (number * 10) + (digit - '0');
  return inexact ? number + 1 : number;
}

Result<Quantity> or_too_large(const std::optional<Quantity>& quantity) {
  if (quantity) return *quantity;
  return fail("the result does not fit a quantity, which has {} digits", kMostDigits);
}

}  // namespace

std::optional<Quantity> Quantity::make(Digits digits, int exponent, Format format) {
  bool inexact = false;
  const int sign = digits < 0 ? -1 : 1;
  for (; exponent < kNano; ++exponent, digits /= 10) inexact = inexact || digits % 10 != 0;
  if (inexact) digits += sign;
  for (; digits != 0 && digits % 10 == 0; digits /= 10) ++exponent;
  const int count = count_digits(digits);
  if (digits == 0) exponent = 0;
  if (count > kMostDigits || count + exponent > kLargestMagnitude) return std::nullopt;
  Quantity result;
  result.digits_ = digits;
  result.exponent_ = exponent;
  result.format_ = format;
  return result;
}

Quantity::Quantity(std::int64_t whole, Format format) : format_(format) {
  for (; whole != 0 && whole % 10 == 0; whole /= 10) ++exponent_;
  digits_ = whole;
}

std::optional<Quantity> Quantity::try_parse(std::string_view text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0 || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view whole = take_digits(text);
  if (text.starts_with('.')) text.remove_prefix(1);
  const std::string_view fraction = take_digits(text);
  if ((whole.empty() && fraction.empty()) || fraction.size() > 100'000) return std::nullopt;
  const auto suffix = read_suffix(text);
  if (!suffix) return std::nullopt;

  const bool binary = suffix->format == Format::binary_si;
  std::string digits = std::string(whole).append(fraction);
  for (int step = 0; binary && step < suffix->power; ++step) multiply_by_1024(digits);
  int exponent = (binary ? 0 : suffix->power) - static_cast<int>(fraction.size());
  const auto number = read_digits(digits, exponent);
  const auto result = number ? make(*number * sign, exponent, suffix->format) : std::nullopt;
  // Kubernetes caps an amount that has a binary suffix at the largest int64.
  if (binary &&
      (!result || *result > Quantity(kLargestInteger) || *result < Quantity(-kLargestInteger))) {
    return Quantity(sign * kLargestInteger, Format::binary_si);
  }
  return result;
}

Result<Quantity> Quantity::parse(std::string_view text) {
  if (const auto quantity = try_parse(text)) return *quantity;
  return fail("{} is not a quantity such as 250m, 1.5Gi or 2e3", quote(text));
}

std::string Quantity::text() const {
  if (digits_ == 0) return "0";
  if (format_ == Format::binary_si && exponent_ >= 0) {
    if (auto whole = shifted(digits_, exponent_); whole && magnitude_of(*whole) >= 1024) {
      std::size_t power = 0;
      for (; *whole % 1024 == 0 && power + 1 < kBinarySuffixes.size(); ++power) *whole /= 1024;
      return fmt::format("{}{}", *whole, kBinarySuffixes[power]);
    }
  }
  const auto steps = static_cast<std::size_t>(exponent_ - kNano) / 3;
  const auto zeros = static_cast<std::size_t>(exponent_ - kNano) % 3;
  const std::string number = fmt::format("{}", digits_).append(zeros, '0');
  const int power = exponent_ - static_cast<int>(zeros);
  if (power != 0 && (format_ == Format::decimal_exponent || steps >= kDecimalSuffixes.size())) {
    return fmt::format("{}e{}", number, power);
  }
  return fmt::format("{}{}", number, kDecimalSuffixes[steps]);
}

Quantity Quantity::with_format(Format format) const {
  Quantity result = *this;
  result.format_ = format;
  return result;
}

int Quantity::sign() const { return static_cast<int>(digits_ > 0) - static_cast<int>(digits_ < 0); }

double Quantity::to_real() const {
  const std::string decimal = fmt::format("{}e{}", digits_, exponent_);
  double result = digits_ < 0 ? -HUGE_VAL : HUGE_VAL;
  std::from_chars(decimal.data(), decimal.data() + decimal.size(), result);
  return result;
}

std::optional<std::int64_t> Quantity::to_integer() const {
  const auto whole = exponent_ >= 0 ? shifted(digits_, exponent_) : std::nullopt;
  if (!whole || *whole > kLargestInteger || *whole < -kLargestInteger - 1) return std::nullopt;
  return static_cast<std::int64_t>(*whole);
}

Result<Quantity> Quantity::plus(const Quantity& other) const {
  if (digits_ == 0) return other;
  if (other.digits_ == 0) return *this;
  const int exponent = std::min(exponent_, other.exponent_);
  const auto left = shifted(digits_, exponent_ - exponent);
  const auto right = shifted(other.digits_, other.exponent_ - exponent);
  Digits sum = 0;
  const bool fits = left && right && !__builtin_add_overflow(*left, *right, &sum);
  return or_too_large(fits ? make(sum, exponent, format_) : std::nullopt);
}

Result<Quantity> Quantity::minus(const Quantity& other) const {
  Quantity negated = other;
  negated.digits_ = -other.digits_;
  return plus(negated);
}

Result<Quantity> Quantity::times(const Quantity& other) const {
  Digits product = 0;
  const bool fits = !__builtin_mul_overflow(digits_, other.digits_, &product);
  return or_too_large(fits ? make(product, exponent_ + other.exponent_, format_) : std::nullopt);
}

Result<Quantity> Quantity::divided_by(const Quantity& other, int decimals) const {
  if (other.digits_ == 0) return fail("division by zero");
  decimals = std::min(decimals, -kNano);
  const int places = exponent_ - other.exponent_ + decimals;
  const auto dividend = shifted(magnitude_of(digits_), places);
  const auto divisor = shifted(magnitude_of(other.digits_), -places);
  if (!dividend) return or_too_large(std::nullopt);
  if (!divisor) return Quantity(0, format_);
  const Digits remainder = *dividend % *divisor;
  const Digits quotient = (*dividend / *divisor) + (remainder >= *divisor - remainder ? 1 : 0);
  return or_too_large(make(quotient * sign() * other.sign(), -decimals, format_));
}

std::strong_ordering operator<=>(const Quantity& left, const Quantity& right) {
  if (left.sign() != right.sign()) return left.sign() <=> right.sign();
  const auto left_digits = shifted(left.digits_, left.exponent_ - right.exponent_);
  const auto right_digits = shifted(right.digits_, right.exponent_ - left.exponent_);
  // If one side overflows when it is scaled to the other's exponent, it is the further from zero.
  if (!left_digits) return left.sign() <=> 0;
  if (!right_digits) return 0 <=> right.sign();
  return *left_digits <=> *right_digits;
}

}  // namespace keelson
