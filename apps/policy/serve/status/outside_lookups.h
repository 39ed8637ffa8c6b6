#pragma once

#include <string>
#include <vector>

#include "keelson/value/value.h"

// The lookups that no right governs, as far as a policy's text tells: calls to services, and reads
// of the global context. Any thread.
namespace keelson::policy::serve {

struct OutsideLookups {
  // Of a policy or a GlobalContextEntry.
  static OutsideLookups of(const Value& document);

  // Why a namespaced policy cannot make them; empty for any other, or if there are none.
  std::string problem;
  // Each is "scheme://host[:port]", or empty where only running the policy tells the host.
  std::vector<std::string> origins;
  bool reads_global_context = false;
};

}  // namespace keelson::policy::serve
