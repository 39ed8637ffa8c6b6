#pragma once

#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::policy {

// The reason of a warning in Policy::warnings about something that keelson runs and Kyverno
// refuses. With --kyverno-compat, admission refuses the policy with the warning's message.
inline constexpr std::string_view kKyvernoRefuses = "KyvernoRefuses";

// Such a warning. Field::fault(problem, kKyvernoRefuses) makes one that begins with a field's path.
inline Error kyverno_refusal(std::string message) {
  return Error(std::move(message), kKyvernoRefuses);
}

}  // namespace keelson::policy
