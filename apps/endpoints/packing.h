#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "keelson/api/object.h"

#include "apps/endpoints/port.h"

// Which endpoint goes into which slice. Each write is sent to every node, so the aim is to touch
// few slices, not to fill them.
namespace keelson::endpoints {

// The address type and the ports, which all the endpoints of a slice have in common.
struct Shape {
  std::string_view address_type;
  Ports ports;

  static Shape of(const Object& slice);

  friend auto operator<=>(const Shape&, const Shape&) = default;
};

// A slice as it should be.
struct Draft {
  Shape shape;
  std::vector<Value> endpoints;
  // The slice that it is now, if any.
  std::optional<Object> current;
  // The slice has to be written anyway, so a further change to it costs no extra write.
  bool is_changing = true;
};

struct Packing {
  std::vector<Draft> drafts;
  // Slices that are needed no more.
  std::vector<Object> spare;

  // Turns each pair of a new slice and a spare one of its address type into one update.
  void reuse_spares();
};

using EndpointsByShape = std::map<Shape, std::vector<Value>>;

// Endpoints stay in the slice that they are in, and one that has not changed keeps its hints. Of
// two with the same address, hostname and Pod, the last counts. A slice whose labels differ from
// `labels` counts as changing.
Packing pack(const EndpointsByShape& wanted, const std::vector<Object>& slices, const Value& labels,
             std::size_t capacity);

}  // namespace keelson::endpoints
