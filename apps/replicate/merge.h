#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/value/value.h"

namespace keelson::replicate {

// In byte order.
using Names = std::vector<std::string>;

// The entries of one map on a replica that follow its source. A plain value.
struct ManagedKeys {
  Names managed;
  // The entries of `managed` that the object already had by itself. They stay when the source drops
  // them.
  Names kept;

  bool operator==(const ManagedKeys&) const = default;
};

// What becomes of an entry that the target has by itself and the source has too.
enum class Precedence : std::uint8_t {
  // An equal entry follows the source from now on, and stays if the source drops it. A different
  // one is a conflict.
  target,
  // The entry takes the source's value, and stays if the source drops it.
  overwrite,
  // The entry takes the source's value, and is removed if the source drops it.
  source,
};

struct Merged {
  Value entries;
  ManagedKeys keys;
  Names conflicts;
};

// Puts the map `wanted` into the map `current`, and takes out what was added before and is no
// longer wanted.
Merged merge(const Value& current, const Value& wanted, const ManagedKeys& before,
             Precedence precedence);

}  // namespace keelson::replicate
