#pragma once

#include <memory>

#include "src/server/chain/audit_context.h"

namespace keelson::server {

// A request is not over until the last byte of its reply has been sent. This makes the reply's
// body, or its tunnel, keep the in-flight slot and the audit context until then, and fail after the
// deadline.
void track_response(http::Response& response, ConcurrencyLimit::Place place,
                    std::unique_ptr<AuditContext> audit_context, Instant deadline);

}  // namespace keelson::server
