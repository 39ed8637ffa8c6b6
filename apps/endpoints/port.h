#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "keelson/value/value.h"

namespace keelson::endpoints {

// A port of an endpoint. Its text belongs to the object that it was read from.
struct Port {
  std::string_view name;
  std::int64_t number = 0;
  std::string_view protocol;
  std::optional<std::string_view> app_protocol;

  // From a port of a Service, of Endpoints or of a slice.
  static Port read(const Value& port);

  friend auto operator<=>(const Port&, const Port&) = default;
};

// Sorted, so that equal sets compare equal.
using Ports = std::vector<Port>;

Ports read_ports(const Value& ports);
Value write_ports(const Ports& ports);

}  // namespace keelson::endpoints
