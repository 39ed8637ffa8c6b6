#pragma once

#include <cstdint>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// What becomes of a patch that names a list or map which can only be replaced as a whole.
enum class Atomics : std::uint8_t { refuse, replace };

// Merges as server-side apply does. For a custom resource only the schema of the metadata is known,
// so other lists merge by `name`, and it fails rather than drop their items. Any thread.
Result<Value> apply_configuration(const Value& object, const Value& patch, Atomics atomics);

}  // namespace keelson::policy
