#include <algorithm>
#include <cmath>
#include <variant>

#include "keelson/api/quantity.h"
#include "keelson/base/time.h"
#include "keelson/expr/formats.h"
#include "keelson/expr/strings.h"

#include "apps/policy/engine/functions/groups.h"

namespace keelson::policy::functions {
namespace {

using Amount = std::variant<double, Quantity, Duration>;

// A string that could be a quantity or a duration, such as "5m", is a quantity.
Result<Amount> read_amount(const Call& call, const Value& value) {
  if (value.is_number()) return Amount(value.as_real());
  if (const auto quantity = Quantity::try_parse(value.as_string())) return Amount(*quantity);
  if (const auto duration = parse_duration(value.as_string())) return Amount(*duration);
  return refuse(call, "invalid operand");
}

Result<Value> quantity_text(const Call& call, const Result<Quantity>& quantity) {
  if (!quantity) return refuse(call, quantity.error().message());
  return Value(quantity->text());
}

Result<Value> finite_number(const Call& call, double number) {
  if (!std::isfinite(number)) return refuse(call, "the result is too large");
  return jmespath::number(number);
}

Result<Value> seconds_text(const Call& call, double seconds) {
  if (std::abs(seconds * 1e9) >= 0x1p63) return refuse(call, "the result is too large");
  return Value(format_duration(Duration(whole_part(seconds * 1e9))));
}

Result<Value> combine(const Call& call, const Value& first, const Value& second) {
  KEELSON_TRY(const Amount left, read_amount(call, first));
  KEELSON_TRY(const Amount right, read_amount(call, second));
  if (left.index() != right.index()) return refuse(call, "Types mismatch");
  const bool subtracting = call.name == "subtract";
  if (const auto* quantity = std::get_if<Quantity>(&left)) {
    const auto& other = std::get<Quantity>(right);
    return quantity_text(call, subtracting ? quantity->minus(other) : quantity->plus(other));
  }
  if (const auto* duration = std::get_if<Duration>(&left)) {
    const std::int64_t other = std::get<Duration>(right).count();
    std::int64_t total = 0;
    if (subtracting ? __builtin_sub_overflow(duration->count(), other, &total)
                    : __builtin_add_overflow(duration->count(), other, &total)) {
      return refuse(call, "the result is too large");
    }
    return Value(format_duration(Duration(total)));
  }
  return finite_number(call,
                       first.as_real() + (subtracting ? -second.as_real() : second.as_real()));
}

Result<Value> add_or_subtract(const Call& call) {
  return combine(call, call.arguments[0], call.arguments[1]);
}

Result<Value> sum(const Call& call) {
  const auto items = call.arguments[0].items();
  if (items.empty()) return refuse(call, "at least one element in the array is required");
  Value total = items[0];
  for (const Value& item : items.subspan(1)) {
    KEELSON_TRY(total, combine(call, total, item));
  }
  return total;
}

Result<Value> multiply(const Call& call) {
  KEELSON_TRY(Amount left, read_amount(call, call.arguments[0]));
  KEELSON_TRY(Amount right, read_amount(call, call.arguments[1]));
  if (std::holds_alternative<double>(left)) std::swap(left, right);
  const auto* factor = std::get_if<double>(&right);
  if (factor == nullptr) return refuse(call, "Types mismatch");
  if (const auto* quantity = std::get_if<Quantity>(&left)) {
    KEELSON_TRY(const Quantity exact, Quantity::parse(expr::format_real(*factor)));
    return quantity_text(call, quantity->times(exact));
  }
  if (const auto* duration = std::get_if<Duration>(&left)) {
    return seconds_text(call, to_seconds(*duration) * *factor);
  }
  return finite_number(call, std::get<double>(left) * *factor);
}

// Kyverno cuts the quotient off at the finer precision of the two.
Result<Quantity> divide_quantity(const Quantity& dividend, std::string_view written,
                                 double number) {
  const std::string divisor_text = expr::format_real(std::abs(number), 6);
  const int places = std::min(
      std::max(expr::quantity_decimal_places(written), expr::quantity_decimal_places(divisor_text)),
      9);
  KEELSON_TRY(const Quantity divisor, Quantity::parse(divisor_text));
  KEELSON_TRY(const Quantity magnitude, dividend.times(Quantity(dividend.sign())));
  KEELSON_TRY(Quantity quotient, magnitude.divided_by(divisor, places));
  KEELSON_TRY(const Quantity product, quotient.times(divisor));
  if (product > magnitude) {
    KEELSON_TRY(const Quantity unit, Quantity::parse(fmt::format("1e{}", -places)));
    KEELSON_TRY(quotient, quotient.minus(unit));
  }
  return quotient.times(Quantity(number < 0 ? -dividend.sign() : dividend.sign()));
}

double approximately(const Amount& amount) {
  if (const auto* quantity = std::get_if<Quantity>(&amount)) return quantity->to_real();
  if (const auto* duration = std::get_if<Duration>(&amount)) return to_seconds(*duration);
  return std::get<double>(amount);
}

Result<Value> divide(const Call& call) {
  KEELSON_TRY(const Amount left, read_amount(call, call.arguments[0]));
  KEELSON_TRY(const Amount right, read_amount(call, call.arguments[1]));
  const bool ratio = left.index() == right.index();
  if (!ratio && !std::holds_alternative<double>(right)) return refuse(call, "Types mismatch");
  const double divisor = approximately(right);
  if (divisor == 0) return refuse(call, "Zero divisor passed");
  if (ratio) return finite_number(call, approximately(left) / divisor);
  if (const auto* quantity = std::get_if<Quantity>(&left)) {
    return quantity_text(call, divide_quantity(*quantity, text_at(call, 0), divisor));
  }
  return seconds_text(call, approximately(left) / divisor);
}

std::optional<std::int64_t> whole_units(const Amount& amount) {
  if (const auto* quantity = std::get_if<Quantity>(&amount)) return quantity->to_integer();
  if (const auto* duration = std::get_if<Duration>(&amount)) return duration->count();
  const std::int64_t whole = whole_part(std::get<double>(amount));
  if (static_cast<double>(whole) != std::get<double>(amount)) return std::nullopt;
  return whole;
}

Result<Value> modulo(const Call& call) {
  KEELSON_TRY(const Amount left, read_amount(call, call.arguments[0]));
  KEELSON_TRY(const Amount right, read_amount(call, call.arguments[1]));
  if (left.index() != right.index()) return refuse(call, "Types mismatch");
  const auto dividend = whole_units(left);
  const auto divisor = whole_units(right);
  if (!dividend || !divisor) return refuse(call, "Non-integer argument(s) passed for modulo");
  if (*divisor == 0) return refuse(call, "Zero divisor passed");
  const std::int64_t rest = *divisor == -1 ? 0 : *dividend % *divisor;
  if (const auto* quantity = std::get_if<Quantity>(&left)) {
    return Value(Quantity(rest, quantity->format()).text());
  }
  if (std::holds_alternative<Duration>(left)) return Value(format_duration(Duration(rest)));
  return Value(rest);
}

Result<Value> round_number(const Call& call) {
  const double places = call.arguments[1].as_real();
  if (std::trunc(places) != places) {
    return refuse(call, "Non-integer argument(s) passed for round off");
  }
  if (places < 0) return refuse(call, "the number of places is out of bounds");
  const double scale = std::pow(10.0, places);
  return finite_number(call, std::round(call.arguments[0].as_real() * scale) / scale);
}

}  // namespace

std::vector<Function> arithmetic_functions() {
  return {
      {"add",
       {kAny, kAny},
       add_or_subtract,
       nullptr,
       kAny,
       "adds two numbers, quantities or durations"},
      {"subtract",
       {kAny, kAny},
       add_or_subtract,
       nullptr,
       kAny,
       "takes the second number, quantity or duration from the first"},
      {"sum", {kArray}, sum, nullptr, kAny, "adds up one or more numbers, quantities or durations"},
      {"multiply",
       {kAny, kAny},
       multiply,
       nullptr,
       kAny,
       "multiplies a number, quantity or duration by a number"},
      {"divide",
       {kAny, kAny},
       divide,
       nullptr,
       kAny,
       "divides a number, quantity or duration by a number or by its like"},
      {"modulo",
       {kAny, kAny},
       modulo,
       nullptr,
       kAny,
       "the remainder of two whole numbers, quantities or durations"},
      {"round",
       {kNumber, kNumber},
       round_number,
       nullptr,
       kNumber,
       "rounds to so many decimal places"},
  };
}

}  // namespace keelson::policy::functions
