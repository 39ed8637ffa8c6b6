#pragma once

#include <optional>
#include <vector>

#include "keelson/server/request.h"

namespace keelson::server {

struct Impersonation {
  UserInfo user;
  // The caller must be allowed each of these.
  std::vector<Attributes> rights;
};

// From the Impersonate-* headers; nothing without any.
Result<std::optional<Impersonation>> read_impersonation(const http::Headers& headers);

}  // namespace keelson::server
