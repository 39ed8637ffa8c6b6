#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/value/value.h"

// Finding things in an object. Any thread.
namespace keelson::proxy::fleet {

// The values that a dotted path leads to in JSON text. It parses as little of the text as it can.
// At an array the path goes through every item, or through the one that a number picks. Keys may
// hold dots.
std::vector<Value> values_at(std::string_view json, std::string_view path);

// What the JSONPath of a CRD's printer column leads to. It knows fields, indexes, "*", and filters
// with == or !=; anything else finds nothing.
std::vector<Value> find_json_path(const Value& object, std::string_view path);

// A string as it is, null as "", and anything else as JSON.
std::string text_of(const Value& value);

}  // namespace keelson::proxy::fleet
