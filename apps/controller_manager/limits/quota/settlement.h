#pragma once

#include <optional>

#include "keelson/api/quantity.h"
#include "keelson/base/time.h"
#include "keelson/value/value.h"

namespace keelson::controller_manager::limits {

// What to record as used of one of a quota's resources. A plain value.
//
// The API server adds to `used` before it stores a new object, and a watch shows the object later
// still. So a count that is lower than `used` proves nothing, and recording it could let the
// namespace exceed its quota. `used` falls at once only by what objects have released. The
// rest is a surplus, as a creation that failed leaves behind. That goes once it has lasted for a
// while, and the API server has confirmed that the cache lacks nothing.
struct Settlement {
  struct Inputs {
    // Nothing when the status has no such entry yet.
    std::optional<Quantity> stored;
    Quantity counted;
    // Since the last settlement. Nothing when there was none.
    std::optional<Quantity> released;
    // The `memory` of the last settlement, or null.
    Value memory;
    Timestamp now;
    // False after a confirmation has failed, so that the API server is not asked again at once.
    bool may_confirm = true;
  };
  static Settlement of(const Inputs& inputs);

  Quantity used;
  // `used` may be written only if the API server has no object that the cache lacks.
  bool needs_confirmation = false;
  // When a surplus that remains will have lasted long enough.
  std::optional<Timestamp> due;
  Value memory;
};

}  // namespace keelson::controller_manager::limits
