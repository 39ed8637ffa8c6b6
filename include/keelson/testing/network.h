#pragma once

#include "keelson/base/result.h"

namespace keelson::testing {

// Moves this process, and all that it starts from then on, into a new network namespace that has
// only loopback. A program whose default is a public host can then reach none. Call it before the
// first thread starts. It fails where the system allows no namespaces, and a test should then skip.
Result<> isolate_network();

}  // namespace keelson::testing
