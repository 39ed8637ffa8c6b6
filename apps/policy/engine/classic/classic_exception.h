#pragma once

#include <memory>
#include <span>
#include <vector>

#include "apps/policy/engine/classic/conditions.h"
#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/pod_security/pod_security.h"
#include "apps/policy/engine/policy.h"

namespace keelson::policy {

// A PolicyException of kyverno.io. Immutable.
class ClassicException : public Exception {
 public:
  using Exception::Exception;
  static Result<std::shared_ptr<const Exception>> compile(const Value& document);
  // The exceptions that name the running rule and cover its request.
  static std::vector<const ClassicException*> find(Variables& variables);

  bool names(const Policy& policy, const Rule& rule) const override;
  std::vector<Reach> reach() const override;
  // When there are any, the exception exempts a podSecurity rule from only these controls.
  std::span<const PodSecurityExclusion> controls() const { return controls_; }

 private:
  Match match_;
  Conditions conditions_;
  std::vector<PodSecurityExclusion> controls_;
};

// Reports the running rule as skipped for these exceptions.
void report_excepted(Evaluation& evaluation, std::span<const ClassicException* const> exceptions);

}  // namespace keelson::policy
