#include <array>

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

bool is_zero_value(const Datum& datum) {
  if (datum.is(Kind::timestamp))
    return datum.as_timestamp().since({expr::Moment::kFirstSecond}) == 0;
  if (datum.kind() >= Kind::type) return false;
  return !datum.as_bool() && datum.as_real() == 0 && datum.as_string().empty() &&
         datum.size() == 0 && datum.as_duration() == Duration::zero();
}

Result<Datum> optional_none(const Call& /*call*/) { return Datum::none(); }
Result<Datum> optional_of(const Call& call) { return Datum::some(call[0]); }
Result<Datum> optional_has_value(const Call& call) { return answer(call[0].has_value()); }

Result<Datum> optional_of_non_zero(const Call& call) {
  return is_zero_value(call[0]) ? Datum::none() : Datum::some(call[0]);
}

Result<Datum> optional_value(const Call& call) {
  if (!call[0].has_value()) return fail("optional.none() dereference");
  return call[0].value();
}

Result<Datum> first_or_last(const Call& call) {
  if (call[0].size() == 0) return Datum::none();
  return Datum::some(call[0].at(call.name == ".first" ? 0 : call[0].size() - 1));
}

Result<Datum> unwrap_optionals(const Call& call) {
  std::vector<Datum> values;
  for (const Datum& item : items_of(call[0])) {
    if (!item.is(Kind::optional)) return no_such_overload(call.name, {&item, 1});
    if (item.has_value()) values.push_back(item.value());
  }
  return Datum::list(std::move(values));
}

constexpr auto kOptionalFunctions = std::to_array<Function>({
    {"optional.none", "", optional_none},
    {"optional.of", "dyn", optional_of},
    {"optional.ofNonZeroValue", "dyn", optional_of_non_zero},
    {"optional.unwrap", "list", unwrap_optionals},
    {".unwrapOpt", "list", unwrap_optionals},
    {".hasValue", "optional_type", optional_has_value},
    {".value", "optional_type", optional_value},
    {".first", "list", first_or_last},
    {".last", "list", first_or_last},
});

}  // namespace

std::span<const Function> optional_functions() { return kOptionalFunctions; }

}  // namespace keelson::cel
