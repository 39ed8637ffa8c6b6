#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson {

// An amount such as "100m" or "1.5Gi". A plain value. It is exact to 10^-9, rounding away from
// zero as Kubernetes does, and holds magnitudes below 10^1000 with 38 significant digits.
class Quantity {
 public:
  // How it prints: "1536Mi", "1500m" or "15e3".
  enum class Format : std::uint8_t { decimal_si, binary_si, decimal_exponent };

  Quantity() = default;
  explicit Quantity(std::int64_t whole, Format format = Format::decimal_si);
  static Result<Quantity> parse(std::string_view text);
  // Like parse(), but it builds no error message, which is cheaper for text that is often not a
  // quantity.
  static std::optional<Quantity> try_parse(std::string_view text);

  // Kubernetes' canonical form.
  std::string text() const;
  Format format() const { return format_; }
  [[nodiscard]] Quantity with_format(Format format) const;
  // -1, 0 or 1.
  int sign() const;
  double to_real() const;
  // Nothing unless it is a whole number in range.
  std::optional<std::int64_t> to_integer() const;

  // These fail when the result does not fit. The result has this quantity's format, except that a
  // sum or a difference takes the other's when this one is zero.
  Result<Quantity> plus(const Quantity& other) const;
  Result<Quantity> minus(const Quantity& other) const;
  Result<Quantity> times(const Quantity& other) const;
  // Rounds half away from zero to `decimals` places, at most 9.
  Result<Quantity> divided_by(const Quantity& other, int decimals = 9) const;

  // Compares amounts, whatever their formats: 1Ki equals 1024.
  friend std::strong_ordering operator<=>(const Quantity& left, const Quantity& right);
  friend bool operator==(const Quantity& left, const Quantity& right) {
    return left.digits_ == right.digits_ && left.exponent_ == right.exponent_;
  }

 private:
  __extension__ using Digits = __int128;

  static std::optional<Quantity> make(Digits digits, int exponent, Format format);

  // digits_ * 10^exponent_, where digits_ does not end in 0.
  Digits digits_ = 0;
  int exponent_ = 0;
  Format format_ = Format::decimal_si;
};

}  // namespace keelson
