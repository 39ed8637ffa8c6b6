#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "keelson/api/object.h"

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

// Rights that a running rule turned out to need, such as to a kind that only an expression names.
// A plain value.
struct ObservedNeeds {
  // The policy as it was compiled.
  Object policy;
  std::vector<Need> needs;
};

}  // namespace keelson::policy::serve
