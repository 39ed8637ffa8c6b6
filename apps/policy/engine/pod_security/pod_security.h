#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// An entry of a rule's `podSecurity.exclude`, or of a PolicyException's `spec.podSecurity`.
struct PodSecurityExclusion {
  std::string control_name;
  std::vector<std::string> images;
  std::string restricted_field;
  std::vector<std::string> values;
};

// Null gives none.
Result<std::vector<PodSecurityExclusion>> parse_pod_security_exclusions(const Value& list);

// A rule's `validate.podSecurity`. Immutable: any thread.
class PodSecurity {
 public:
  struct Verdict {
    // `excepted` means that it would have failed without the exceptions. Kyverno then skips the
    // rule.
    enum class Outcome : std::uint8_t { pass, fail, excepted };
    Outcome outcome = Outcome::pass;
    // Kyverno's whole message for a pass or a failure.
    std::string message;
    // The failed checks, such as "hostPorts", for a policy report's `controls` property.
    std::vector<std::string_view> failed_checks;
    // The same with their controls and images, for the property `controlsJSON`.
    std::string controls_json;
  };

  // From {level, version, exclude}.
  static Result<PodSecurity> compile(const Value& pod_security);

  // On a Pod, a Pod controller or a CronJob, which needs no rewriting by autogen. `exceptions`
  // come from the PolicyExceptions that match the resource. With `kyverno_compat`, "latest" is
  // the last version that Kyverno knows.
  Result<Verdict> evaluate(std::string_view rule_name, const Value& resource,
                           std::span<const PodSecurityExclusion> exceptions = {},
                           bool kyverno_compat = false) const;

  const std::string& level() const { return level_; }
  const std::string& version() const { return version_; }

 private:
  std::string level_;
  std::string version_;
  int minor_version_ = 0;
  std::vector<PodSecurityExclusion> exclusions_;
};

}  // namespace keelson::policy
