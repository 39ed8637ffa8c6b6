#pragma once

#include <memory>

#include "src/server/chain/audit_context.h"

namespace keelson::server {

// A request is not over until its reply's last byte has gone. This makes the reply's body, or its
// tunnel, keep the place and the trail until then, and fail past the deadline.
void track_response(http::Response& response, ConcurrencyLimit::Place place,
                    std::unique_ptr<AuditContext> audit_context, Instant deadline);

}  // namespace keelson::server
