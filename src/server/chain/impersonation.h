#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/server/request.h"

// Which rights an impersonation needs. Since 1.36, kube-apiserver also takes rights that hold only
// for some kinds of users and some requests, which it calls constrained impersonation.
namespace keelson::server {

// Whom the Impersonate-* headers name; nothing without any.
Result<std::optional<UserInfo>> read_impersonation(const http::Headers& headers);

// One set of rights that is enough for an impersonation.
struct ImpersonationMode {
  struct Check {
    Attributes right;
    // When set, the check fails for this reason, whatever the caller's rights.
    std::string objection;
    // When above 0, the check is a wildcard. It may fail, and if it passes, this many of the next
    // checks are not needed.
    std::size_t covers = 0;
  };

  // The verb of a constrained mode, such as "impersonate:user-info". Empty for "impersonate".
  std::string constraint;
  // Whose rights the checks are about.
  UserInfo caller;
  std::vector<Check> checks;
  // Whom the request then runs as.
  UserInfo user;
};

// In the order in which to try them. The last is the unconstrained one.
std::vector<ImpersonationMode> impersonation_modes(const UserInfo& caller, const UserInfo& wanted,
                                                   const Attributes& asked, bool with_constrained);

}  // namespace keelson::server
