#pragma once

#include <string>

#include "keelson/value/value.h"

namespace keelson::policy {

// How an object differs from the expected one, a line for each field; empty when it does not.
// Nulls, empty maps and lists, and the labels that mark a generated object count for nothing.
std::string describe_difference(const Value& expected, const Value& actual);

}  // namespace keelson::policy
