#pragma once

#include <optional>
#include <string>

#include "keelson/server/request.h"

#include "apps/proxy/authorization/source.h"

namespace keelson::proxy::authorization {

// kube-apiserver's RBAC authorizer. Any thread.
class Rbac {
 public:
  Rbac();

  std::vector<const Source*> sources() const;
  // The reason that the server would give for allowing the request, or nothing if no role does.
  std::optional<std::string> allows(const UserInfo& user, const Attributes& asked) const;

 private:
  std::optional<std::string> allowed_by(const Snapshot& bindings, std::string_view ns,
                                        const UserInfo& user, const Attributes& asked) const;
  bool role_allows(const Object& binding, const Attributes& asked) const;

  Source cluster_roles_;
  Source cluster_role_bindings_;
  Source roles_;
  Source role_bindings_;
};

}  // namespace keelson::proxy::authorization
