#include <array>
#include <cmath>

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

std::uint64_t bits_of(const Datum& integer) {
  return static_cast<std::uint64_t>(integer.as_integer()) | integer.as_unsigned();
}

// Of the first argument's type.
Result<Datum> from_bits(const Call& call, std::uint64_t bits) {
  return call[0].is(Kind::integer) ? answer(bits) : Datum::unsigned_integer(bits);
}

Result<Datum> combine_bits(const Call& call) {
  if (call[0].kind() != call[1].kind()) return no_such_overload(call.name, call.arguments);
  const std::uint64_t left = bits_of(call[0]);
  const std::uint64_t right = bits_of(call[1]);
  if (call.name == "math.bitAnd") return from_bits(call, left & right);
  return from_bits(call, call.name == "math.bitOr" ? left | right : left ^ right);
}

Result<Datum> shift_bits(const Call& call) {
  if (call[1].as_integer() < 0)
    return fail("{}() negative offset: {}", call.name, call[1].as_integer());
  const std::uint64_t places = bits_of(call[1]);
  if (places >= 64) return from_bits(call, 0);
  return from_bits(
      call, call.name.ends_with("Left") ? bits_of(call[0]) << places : bits_of(call[0]) >> places);
}

Result<Datum> absolute(const Call& call) {
  return std::signbit(call[0].as_real()) ? negate(call[0]) : call[0];
}

Result<Datum> sign_of(const Call& call) {
  const double number = call[0].as_real();
  if (std::isnan(number)) return call[0];
  const int sign = (number > 0 ? 1 : 0) - (number < 0 ? 1 : 0);
  return call[0].is(Kind::real) ? answer(static_cast<double>(sign))
                                : from_bits(call, static_cast<std::uint64_t>(sign));
}

constexpr auto kMathFunctions = std::to_array<Function>({
    {"math.ceil", "double", [](const Call& call) { return answer(std::ceil(call[0].as_real())); }},
    {"math.floor", "double",
     [](const Call& call) { return answer(std::floor(call[0].as_real())); }},
    {"math.round", "double",
     [](const Call& call) { return answer(std::round(call[0].as_real())); }},
    {"math.trunc", "double",
     [](const Call& call) { return answer(std::trunc(call[0].as_real())); }},
    {"math.sqrt", "number", [](const Call& call) { return answer(std::sqrt(call[0].as_real())); }},
    {"math.isNaN", "double",
     [](const Call& call) { return answer(std::isnan(call[0].as_real())); }},
    {"math.isInf", "double",
     [](const Call& call) { return answer(std::isinf(call[0].as_real())); }},
    {"math.isFinite", "double",
     [](const Call& call) { return answer(std::isfinite(call[0].as_real())); }},
    {"math.abs", "number", absolute},
    {"math.sign", "number", sign_of},
    {"math.bitAnd", "int|uint, int|uint", combine_bits},
    {"math.bitOr", "int|uint, int|uint", combine_bits},
    {"math.bitXor", "int|uint, int|uint", combine_bits},
    {"math.bitNot", "int|uint",
     [](const Call& call) { return from_bits(call, ~bits_of(call[0])); }},
    {"math.bitShiftLeft", "int|uint, int", shift_bits},
    {"math.bitShiftRight", "int|uint, int", shift_bits},
});

}  // namespace

std::span<const Function> math_functions() { return kMathFunctions; }

}  // namespace keelson::cel
