#pragma once

#include "apps/policy/serve/state/kinds.h"

namespace keelson::policy::serve {

// The kind's OpenAPI schema, for `kubectl explain`. Compiling checks a policy, so the schema names
// fields without giving them types, and neither prunes nor refuses any. Any thread.
Value schema_of(const CustomKind& kind);

}  // namespace keelson::policy::serve
