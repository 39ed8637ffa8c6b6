#pragma once

#include <memory>

#include "src/server/chain/trail.h"

namespace keelson::server {

// A request is not over until its reply's last byte has gone. This makes the reply's body, or its
// tunnel, keep the place and the trail until then, and fail past the deadline.
void follow_to_the_end(http::Response& response, Headcount::Place place,
                       std::unique_ptr<Trail> trail, Instant deadline);

}  // namespace keelson::server
