#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "keelson/client/api_resources.h"

#include "apps/policy/engine/policy.h"
#include "apps/policy/serve/state/settings.h"

// The rights that a policy needs, as far as its text tells. access_reviews.h finds which of them an
// account lacks. Any thread.
namespace keelson::policy::serve {

// What an access review asks about. A plain value.
struct Right {
  friend auto operator<=>(const Right&, const Right&) = default;

  std::string group;
  // A plural, or such as "pods/status".
  std::string resource;
  // Empty for every namespace.
  std::string ns;
  // Empty for every object.
  std::string name;
  std::string verb;
};

// A right that a policy needs. A plain value.
struct Need {
  enum class Purpose : std::uint8_t {
    // Without it, some rule does not do what it says.
    rules,
    // Without it, the rules still run, but their reports are missing.
    reports,
    // keelson does not use it, but Kyverno's condition RBACPermissionsGranted asks for it.
    kyverno_condition,
  };

  friend bool operator==(const Need&, const Need&) = default;

  Right right;
  // Rights hold for all versions, so this is only for messages.
  std::string version;
  Purpose purpose = Purpose::rules;
};

// For triggers, sources, targets, lookups, scans and reports. A kind that only a variable names is
// left out, and a namespace that only a variable names stands for every namespace.
std::vector<Need> needs_of(const Policy& policy, const ApiResources& api, const Settings& settings);

// Such as "get, list secrets in namespace a; patch deployments.apps", of those with this purpose.
std::string describe_needs(std::span<const Need> needs, Need::Purpose purpose);

}  // namespace keelson::policy::serve
