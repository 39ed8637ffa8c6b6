#pragma once

#include <memory>
#include <optional>

#include "apps/proxy/serve/cacher.h"
#include "apps/proxy/serve/read_request.h"

namespace keelson::proxy {

using TakeTurn = decltype(Call::take_turn);

// The contents to list, or to begin a watch with. Without a `version` they are the cluster's
// latest. With one they are those at that version or, unless `is_exact`, at a later one. One loop.
Task<Result<VersionedSnapshot>> choose_snapshot(std::shared_ptr<Cacher> cacher, Range range,
                                                std::optional<Version> version, bool is_exact);

// Answers from one cluster's cache, which must be ready. Returns nothing when the request must go
// to the API server.
Task<std::optional<http::Response>> read_from_cache(std::shared_ptr<Cacher> cacher,
                                                    ReadRequest read, TakeTurn take_turn = {});

}  // namespace keelson::proxy
