#pragma once

#include <gtest/gtest.h>

#include "apps/policy/sigstore/verifier.h"

namespace keelson::policy::sigstore {

// 2027-01-15T08:00:00Z.
inline constexpr Timestamp kNow{1'800'000'000s};

template <class T>
std::string outcome(const Result<T>& result) {
  return result ? "ok" : result.error().message();
}

template <class T>
::testing::AssertionResult refused(const Result<T>& result, std::string_view reason) {
  if (!result && result.error().message().contains(reason)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "got: " << outcome(result);
}

}  // namespace keelson::policy::sigstore
