#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "keelson/http/server.h"

namespace keelson::manager {

// Serves /healthz, /livez, /readyz and /metrics. `unready` names what keeps /readyz from passing.
Result<std::unique_ptr<http::Server>> serve_status(
    const std::string& address, std::function<std::vector<std::string>()> unready);

}  // namespace keelson::manager
