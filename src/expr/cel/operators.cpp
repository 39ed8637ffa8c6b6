#include "src/expr/cel/operators.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "keelson/value/json.h"

namespace keelson::cel {
namespace {

// In the order of Op, starting at Op::add.
constexpr auto kArithmeticSymbols = std::to_array<std::string_view>({"+", "-", "*", "/", "%"});

Error mismatch(std::string_view symbol, const Datum& left, const Datum& right) {
  return fail("no such overload: {} {} {}", left.type_name(), symbol, right.type_name());
}

template <class Integer>
Result<Integer> calculate(Op op, Integer left, Integer right) {
  Integer result = 0;
  bool overflow = false;
  if (op == Op::add) {
    overflow = __builtin_add_overflow(left, right, &result);
  } else if (op == Op::subtract) {
    overflow = __builtin_sub_overflow(left, right, &result);
  } else if (op == Op::multiply) {
    overflow = __builtin_mul_overflow(left, right, &result);
  } else if (right == 0) {
    return fail("{} by zero", op == Op::divide ? "division" : "modulus");
  } else {
    overflow = std::cmp_equal(right, -1) && left == std::numeric_limits<Integer>::min();
    if (!overflow) result = op == Op::divide ? left / right : left % right;
  }
  if (overflow) return fail("{}integer overflow", std::is_signed_v<Integer> ? "" : "unsigned ");
  return result;
}

double calculate_real(Op op, double left, double right) {
  if (op == Op::add) return left + right;
  if (op == Op::subtract) return left - right;
  return op == Op::multiply ? left * right : left / right;
}

Result<Datum> concatenate(const Datum& left, const Datum& right) {
  if (left.weight() + right.weight() > kMaxWeight) return value_too_large();
  if (left.is(Kind::list)) {
    if (left.size() == 0 || right.size() == 0) return left.size() == 0 ? right : left;
    std::vector<Datum> items = items_of(left);
    for (std::size_t i = 0; i < right.size(); ++i) items.push_back(right.at(i));
    return Datum::list(std::move(items));
  }
  const std::string text = std::string(left.as_string()).append(right.as_string());
  return left.is(Kind::bytes) ? Datum::bytes(text) : Datum(text);
}

// Nothing when the operands are not times that fit the operator, which is `+` or `-`.
std::optional<Result<Datum>> calculate_time(Op op, const Datum& left, const Datum& right) {
  if (left.is(Kind::duration) && right.is(Kind::timestamp) && op == Op::add) {
    return calculate_time(op, right, left);
  }
  if (left.is(Kind::timestamp) && right.is(Kind::timestamp) && op == Op::subtract) {
    const auto elapsed = left.as_timestamp().since(right.as_timestamp());
    if (!elapsed) return fail("integer overflow");
    return Datum::duration(Duration(*elapsed));
  }
  if (!right.is(Kind::duration) || !(left.is(Kind::timestamp) || left.is(Kind::duration)))
    return std::nullopt;
  KEELSON_TRY(const auto total,
              calculate(op, left.as_duration().count(), right.as_duration().count()));
  if (left.is(Kind::duration)) return Datum::duration(Duration(total));
  return Datum::timestamp(left.as_timestamp().plus(total));
}

Result<Datum> arithmetic(Op op, const Datum& left, const Datum& right) {
  const auto both = [&](Kind kind) { return left.is(kind) && right.is(kind); };
  if (both(Kind::integer)) {
    KEELSON_TRY(const auto result, calculate(op, left.as_integer(), right.as_integer()));
    return answer(result);
  }
  if (both(Kind::unsigned_integer)) {
    KEELSON_TRY(const auto result, calculate(op, left.as_unsigned(), right.as_unsigned()));
    return Datum::unsigned_integer(result);
  }
  if (both(Kind::real) && op != Op::remainder)
    return answer(calculate_real(op, left.as_real(), right.as_real()));
  if (op == Op::add && (both(Kind::string) || both(Kind::bytes) || both(Kind::list)))
    return concatenate(left, right);
  if (op == Op::add || op == Op::subtract) {
    if (auto time = calculate_time(op, left, right)) return *std::move(time);
  }
  return mismatch(
      kArithmeticSymbols[static_cast<std::size_t>(op) - static_cast<std::size_t>(Op::add)], left,
      right);
}

Result<Datum> is_member(const Datum& item, const Datum& collection) {
  if (collection.is(Kind::map)) return answer(collection.find(item).has_value());
  if (!collection.is(Kind::list)) return mismatch("in", item, collection);
  if (item.json() != nullptr && collection.json() != nullptr) {
    const auto items = collection.json()->items();
    return answer(std::ranges::find(items, *item.json()) != items.end());
  }
  for (std::size_t i = 0; i < collection.size(); ++i) {
    if (collection.at(i) == item) return answer(true);
  }
  return answer(false);
}

}  // namespace

Error no_such_overload(std::string_view operation, std::span<const Datum> arguments) {
  std::string types;
  for (const Datum& argument : arguments)
    types.append(types.empty() ? "" : ", ").append(argument.type_name());
  return fail("no such overload: {}({})", operation.substr(operation.starts_with('.') ? 1 : 0),
              types);
}

Error value_too_large() {
  return Error(fmt::format("a value would be larger than {} MiB", kMaxWeight >> 20U),
               kLimitExceeded);
}

Error value_too_deep() {
  return Error(fmt::format("a value would nest deeper than {} levels", kMaxDepth), kLimitExceeded);
}

std::partial_ordering compare_numbers(const Datum& left, const Datum& right) {
  if (left.is(Kind::real) || right.is(Kind::real)) return left.as_real() <=> right.as_real();
  __extension__ using Wide = __int128;
  return Wide{left.as_integer()} + left.as_unsigned() <=>
         Wide{right.as_integer()} + right.as_unsigned();
}

Result<std::partial_ordering> compare(const Datum& left, const Datum& right) {
  using Order = std::partial_ordering;
  if (is_number(left) && is_number(right)) {
    const Order order = compare_numbers(left, right);
    if (order == Order::unordered) return fail("NaN values cannot be ordered");
    return order;
  }
  switch (left.kind() == right.kind() ? left.kind() : Kind::null) {
    case Kind::boolean:
      return Order(left.as_bool() <=> right.as_bool());
    case Kind::string:
    case Kind::bytes:
      return Order(left.as_string() <=> right.as_string());
    case Kind::duration:
      return Order(left.as_duration() <=> right.as_duration());
    case Kind::timestamp:
      return Order(right.as_timestamp().before(left.as_timestamp()) <=>
                   left.as_timestamp().before(right.as_timestamp()));
    default:
      return mismatch("<", left, right);
  }
}

Result<Datum> apply_operator(Op op, const Datum& left, const Datum& right) {
  if (op == Op::equal) return answer(left == right);
  if (op == Op::not_equal) return answer(left != right);
  if (op == Op::in) return is_member(left, right);
  if (op >= Op::add) return arithmetic(op, left, right);
  KEELSON_TRY(const auto order, compare(left, right));
  if (std::is_eq(order)) return answer(op == Op::less_or_equal || op == Op::greater_or_equal);
  return answer(std::is_lt(order) == (op == Op::less || op == Op::less_or_equal));
}

Result<Datum> negate(const Datum& operand) {
  if (operand.is(Kind::real)) return answer(-operand.as_real());
  if (operand.is(Kind::integer)) return arithmetic(Op::subtract, Value(0), operand);
  if (operand.is(Kind::duration)) return arithmetic(Op::subtract, Datum::duration({}), operand);
  return no_such_overload("-", {&operand, 1});
}

std::vector<Datum> items_of(const Datum& list) {
  std::vector<Datum> items;
  items.reserve(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) items.push_back(list.at(i));
  return items;
}

Result<Datum> sort_by_keys(const Datum& list, const std::vector<Datum>& keys) {
  for (const Datum& key : keys) {
    if (key.kind() != keys[0].kind()) return fail("list elements must have the same type");
    KEELSON_CHECK(compare(key, key));
  }
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&keys](std::size_t left, std::size_t right) {
    return std::is_lt(*compare(keys[left], keys[right]));
  });
  std::vector<Datum> items;
  items.reserve(order.size());
  for (const std::size_t position : order) items.push_back(list.at(position));
  return Datum::list(std::move(items));
}

}  // namespace keelson::cel
