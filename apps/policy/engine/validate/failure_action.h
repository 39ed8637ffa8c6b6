#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/classic/match.h"

namespace keelson::policy {

// Whether a rule's failures are enforced or audited, namespace by namespace. Immutable.
class FailureAction {
 public:
  FailureAction() = default;
  // From a rule's `validate` and its policy's spec.
  static Result<FailureAction> compile(const Field& validate, const Field& spec);

  bool enforces(Evaluation& evaluation) const;
  bool enforces_by_default() const { return by_default_; }
  bool may_enforce() const;

 private:
  struct Override {
    bool enforces = false;
    std::vector<std::string> namespaces;
    std::optional<WildcardSelector> selector;
  };

  // The first that fits decides.
  std::vector<Override> overrides_;
  bool by_default_ = false;
};

}  // namespace keelson::policy
