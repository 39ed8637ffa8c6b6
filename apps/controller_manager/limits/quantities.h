#pragma once

#include <optional>

#include "keelson/api/quantity.h"
#include "keelson/value/value.h"

// Arithmetic on the quantities that objects hold. None of it fails, since one absurd amount must
// not stop a whole count.
namespace keelson::controller_manager::limits {

// Nothing for a missing field, or for what is not a quantity.
std::optional<Quantity> quantity_in(const Value& field);
// As the API server stores it, so that writing it a second time changes nothing.
Value stored_form(const Quantity& quantity);

// Of two amounts that are too far apart to add, this gives the larger.
Quantity sum_of(const Quantity& left, const Quantity& right);
// Never less than zero.
Quantity excess_of(const Quantity& amount, const Quantity& over);
// To a whole number.
Quantity rounded_up(const Quantity& quantity);

}  // namespace keelson::controller_manager::limits
