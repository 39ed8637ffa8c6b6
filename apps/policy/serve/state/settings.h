#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/time.h"

#include "apps/policy/engine/wildcard.h"

namespace keelson::policy::registry {
class Images;
}

namespace keelson::policy::serve {

// Of the webhook configurations, the Service, the Lease, the checkpoint and the field manager.
inline constexpr std::string_view kProgramName = "keelson-policy";

// Kyverno's names for the types of rules that are reported, in the order of RuleType.
inline constexpr std::array<std::string_view, 5> kReportedRuleTypes = {
    "mutate", "mutateExisting", "validate", "generate", "imageVerify"};

// What the flags say. A plain value.
struct Settings {
  // keelson's own.
  std::string ns;
  std::vector<std::string> exempt_namespaces = {"kube-system"};
  std::vector<std::string> exempt_groups = {"system:nodes"};
  // Empty for none; "*" is all.
  std::vector<std::string> exception_namespaces;
  // Each is "host" or "host:port".
  std::vector<std::string> service_hosts;
  bool fail_open = false;
  bool reports = true;
  // Reports are those of openreports.io, and not of wgpolicyk8s.io.
  bool openreports = false;
  // Of the API server's own policies, where their label asks for it.
  bool validating_admission_policy_reports = true;
  bool mutating_admission_policy_reports = true;
  std::vector<std::string> reported_rules = {kReportedRuleTypes.begin(), kReportedRuleTypes.end()};
  std::vector<std::string> reported_results = {"pass", "fail", "warn", "error", "skip"};
  Duration scan_period = 1h;
  // Kyverno's behaviour is chosen wherever keelson's default differs from it.
  bool kyverno_compat = false;
  // The name of Kyverno's ConfigMap in `ns`. Empty for none.
  std::string config_map = "kyverno";
  // As in Kyverno, scans report on what the resource filters keep from admission.
  bool scans_skip_filters = true;
  // The reasons of the Events that are not written.
  std::vector<std::string> omitted_events;
  // What answers questions about images. Null when no registry is read.
  std::shared_ptr<const registry::Images> images;

  bool is_exempt(std::string_view name) const {
    return name == ns || std::ranges::any_of(exempt_namespaces, [&](std::string_view pattern) {
             return wildcard_match(pattern, name);
           });
  }
  bool takes_exceptions_from(std::string_view name) const {
    return std::ranges::any_of(exception_namespaces,
                               [&](std::string_view each) { return each == "*" || each == name; });
  }
};

}  // namespace keelson::policy::serve
