#pragma once

#include <string>

#include "apps/policy/engine/variables/template.h"

namespace keelson::policy {

// Fills in an apiCall's `urlPath`, or the URL of its service. The policy's own text keeps its
// meaning. Untrusted text stays within one segment of the path or one value of the query, and where
// it cannot, the error has the reason kUnsafeText.
Result<std::string> render_url(const Text& url, bool is_service, Variables& variables);

}  // namespace keelson::policy
