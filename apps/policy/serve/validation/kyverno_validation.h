#pragma once

#include <string>
#include <vector>

#include "keelson/client/api_resources.h"
#include "keelson/value/value.h"

namespace keelson::policy::serve {

// What Kyverno 1.19's admission says of a document, in its words. A plain value.
struct KyvernoVerdict {
  // Empty when Kyverno accepts it.
  std::string refusal;
  std::vector<std::string> warnings;
};

// Judges a ClusterPolicy, a Policy, a PolicyException of kyverno.io or a GlobalContextEntry, and
// accepts any other kind. The document need not compile. Rights, CEL and the targets of generate
// rules are checked elsewhere. Any thread.
KyvernoVerdict validate_as_kyverno(const Value& document, const ApiResources& api);

}  // namespace keelson::policy::serve
