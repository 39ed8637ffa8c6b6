#pragma once

#include <memory>
#include <optional>

#include "apps/policy/engine/cel/expression.h"

namespace keelson::policy {

// A PolicyException of policies.kyverno.io.
class CelException : public Exception {
 public:
  static Result<std::shared_ptr<const Exception>> compile(const Value& document);
  CelException(Value source, NamedPrograms conditions, std::optional<Timestamp> expiry)
      : Exception(std::move(source)), conditions_(std::move(conditions)), expiry_(expiry) {}

  bool names(const Policy& policy, const Rule& rule) const override;
  std::vector<Reach> reach() const override;

  // Returns true, and reports the result, when exceptions exempt the request. Exceptions that allow
  // only some images or values become the scope's `exceptions` variable instead.
  static Result<bool> exempt(CelScope& scope);

 private:
  NamedPrograms conditions_;
  std::optional<Timestamp> expiry_;
};

}  // namespace keelson::policy
