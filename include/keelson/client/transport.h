#pragma once

#include <memory>

#include "keelson/client/config.h"
#include "keelson/http/message.h"

namespace keelson {

// The connections under a Client: they add the cluster's credentials and keep them fresh, but have
// no retries and no timeout. For passing on requests whose sender has its own. One loop.
Result<std::shared_ptr<http::Transport>> make_signed_transport(ClusterConfig config);

}  // namespace keelson
