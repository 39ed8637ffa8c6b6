#pragma once

#include <gtest/gtest.h>

#include "keelson/testing/network.h"

namespace keelson::policy::registry {

// The defaults of cosign, crane and keelson's image policies are public hosts. So a test program
// that includes this runs in a network namespace with only loopback, from before its main().
inline const Result<> kIsolation = testing::isolate_network();

}  // namespace keelson::policy::registry

#define SKIP_UNLESS_ISOLATED()                                                     \
  if (const auto& isolation = ::keelson::policy::registry::kIsolation; !isolation) \
  GTEST_SKIP() << isolation.error().message()
