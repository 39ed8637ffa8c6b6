#pragma once

#include <array>
#include <compare>
#include <string_view>

#include "keelson/expr/cel.h"

#include "src/expr/cel/tree.h"

namespace keelson::cel {

using Kind = Datum::Kind;

// In the order of Kind; an opaque value names its own type.
inline constexpr auto kKindNames = std::to_array<std::string_view>(
    {"null_type", "bool", "int", "double", "string", "list", "map", "uint", "bytes",
     "google.protobuf.Timestamp", "google.protobuf.Duration", "type", "optional_type"});

// As a function's result.
inline Result<Datum> answer(Value json) { return Datum(std::move(json)); }

inline bool is_number(const Datum& datum) {
  return datum.is(Kind::integer) || datum.is(Kind::real) || datum.is(Kind::unsigned_integer);
}

inline bool can_be_absorbed(const Error& error) {
  return error.reason() != kNotLoaded && error.reason() != kLimitExceeded;
}

Error no_such_overload(std::string_view operation, std::span<const Datum> arguments);
Error value_too_large();
Error value_too_deep();

// Of any two numbers; unordered for NaN.
std::partial_ordering compare_numbers(const Datum& left, const Datum& right);
// Fails for NaN, and for types that have no order between them.
Result<std::partial_ordering> compare(const Datum& left, const Datum& right);
// `op` is one of those from Op::equal to Op::remainder.
Result<Datum> apply_operator(Op op, const Datum& left, const Datum& right);
Result<Datum> negate(const Datum& operand);

std::vector<Datum> items_of(const Datum& list);
// The items of `list` in the order of `keys`, one for each.
Result<Datum> sort_by_keys(const Datum& list, const std::vector<Datum>& keys);
// A scalar as string() gives it.
Result<std::string> to_text(const Datum& datum);

}  // namespace keelson::cel
