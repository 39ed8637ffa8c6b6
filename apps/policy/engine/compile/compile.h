#pragma once

#include <memory>

#include "apps/policy/engine/policy.h"

// Chooses the compiler for a document by its API group and kind. Any thread.
namespace keelson::policy {

// Of any kind that Kyverno or Kubernetes has, supported or not.
bool is_policy(const Value& document);
bool is_exception(const Value& document);

// An error begins with the field at fault: "spec.rules[0].match: ...".
Result<std::shared_ptr<const Policy>> compile_policy(const Value& document,
                                                     bool kyverno_compat = false);
Result<std::shared_ptr<const Exception>> compile_exception(const Value& document);

}  // namespace keelson::policy
