#include "apps/controller_manager/limits/quantities.h"

#include <algorithm>

#include "keelson/value/json.h"

namespace keelson::controller_manager::limits {

std::optional<Quantity> quantity_in(const Value& field) {
  if (field.is_number()) return Quantity::try_parse(to_json(field));
  return field.is_string() ? Quantity::try_parse(field.as_string()) : std::nullopt;
}

// A binary amount that prints without a suffix, such as 1000000, comes back as a decimal one: 1M.
Value stored_form(const Quantity& quantity) {
  return Quantity::try_parse(quantity.text()).value_or(quantity).text();
}

Quantity sum_of(const Quantity& left, const Quantity& right) {
  return left.plus(right).value_or(std::max(left, right));
}

Quantity excess_of(const Quantity& amount, const Quantity& over) {
  return amount > over ? amount.minus(over).value_or(amount) : Quantity();
}

Quantity rounded_up(const Quantity& quantity) {
  const Quantity nearest = quantity.divided_by(Quantity(1), 0).value_or(quantity);
  return nearest < quantity ? sum_of(nearest, Quantity(1)) : nearest;
}

}  // namespace keelson::controller_manager::limits
