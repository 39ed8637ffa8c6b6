#pragma once

#include <openssl/err.h>

#include <memory>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::testing {

template <class T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;

// "<action>: <OpenSSL's first reason>". Clears this thread's errors.
inline Error openssl_error(std::string_view action) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return fail("{}: {}", action, reason == nullptr ? "no reason given" : reason);
}

}  // namespace keelson::testing
