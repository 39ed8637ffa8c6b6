#pragma once

#include <span>
#include <string_view>

#include "keelson/expr/jmespath.h"

namespace keelson::policy {

// The functions that Kyverno adds to JMESPath, by name. Immutable: any thread.
std::span<const jmespath::Function> kyverno_functions();

// An expression as policies write it, with those functions.
inline Result<jmespath::Expression> compile_jmespath(std::string_view text) {
  return jmespath::Expression::compile(text, kyverno_functions());
}

}  // namespace keelson::policy
