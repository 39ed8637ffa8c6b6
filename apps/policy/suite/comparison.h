#pragma once

#include <string>

#include "keelson/value/value.h"

namespace keelson::policy {

// Tests written for Kyverno 1.17 often give a namespace to an object whose kind has none.
Value without_stray_namespace(const Value& object);

// How an object differs from the expected one, a line for each field; empty when it does not.
// Nulls, empty maps and lists, and the labels that mark a generated object count for nothing.
std::string describe_difference(const Value& expected, const Value& actual);

}  // namespace keelson::policy
