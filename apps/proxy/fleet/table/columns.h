#pragma once

#include <functional>
#include <string>
#include <vector>

#include "keelson/api/resource.h"
#include "keelson/value/value.h"

namespace keelson::proxy::fleet {

// Makes a cell from an object.
using Cell = std::function<Value(const Value&)>;

// Immutable: any thread.
struct Column {
  std::string name;
  Cell cell = {};
  // Only `-o wide` shows it.
  bool is_wide = false;
  std::string type = "string";
};

// The columns that the API server gives the resource, or Name and Age for one that is not known
// here.
std::vector<Column> columns_of(const Resource& resource, const Value& printer_columns);

}  // namespace keelson::proxy::fleet
