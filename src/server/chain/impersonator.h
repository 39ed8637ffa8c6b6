#pragma once

#include <optional>

#include "keelson/async/scope.h"
#include "keelson/server/chain.h"

#include "src/server/chain/impersonation.h"

namespace keelson::server {

// Decides on the Impersonate-* headers as the cluster would. One loop.
class Impersonator {
 public:
  // At most one of the two is set, and neither when the call impersonates nobody.
  struct Outcome {
    std::optional<ImpersonationMode> allowed;
    std::optional<http::Response> refusal;
  };

  // Without `is_constrained`, the cluster's version says whether it has constrained impersonation.
  Impersonator(Client client, Access access, std::optional<bool> is_constrained);

  // An error means that the cluster gave no answer.
  Task<Result<Outcome>> decide(const Call* call);

 private:
  Task<bool> has_constrained_modes();
  Task<> read_version();
  Task<Result<std::optional<http::Response>>> refusal_of(const ImpersonationMode* mode) const;

  Client client_;
  Access access_;
  std::optional<bool> is_constrained_;
  Instant read_version_at_;
  Signal version_read_;
  Scope reading_;
};

}  // namespace keelson::server
