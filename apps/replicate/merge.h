#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/value/value.h"

namespace keelson::replicate {

// In byte order.
using Names = std::vector<std::string>;

// The entries of one map on a replica that follow its source. A plain value.
struct Share {
  Names managed;
  // Those of `managed` that the object had before. They stay when the source lets them go.
  Names kept;

  bool operator==(const Share&) const = default;
};

// What becomes of an entry that the target has by itself and the source has too.
enum class Precedence : std::uint8_t {
  // An equal one follows the source from now on and is kept. A different one is a conflict.
  target,
  // It follows the source and is kept.
  overwrite,
  // It is the source's like any other.
  source,
};

struct Merged {
  Value entries;
  Share share;
  Names conflicts;
};

// Puts the map `wanted` into the map `current`, and takes out what was added before and is no
// longer wanted.
Merged merge(const Value& current, const Value& wanted, const Share& before, Precedence precedence);

}  // namespace keelson::replicate
