#pragma once

#include <memory>
#include <optional>

#include "apps/proxy/serve/cacher.h"
#include "apps/proxy/serve/read_request.h"

namespace keelson::proxy {

// The contents to list, or to begin a watch with: the latest that the cluster has when `version`
// is empty, else those at `version` or, unless `is_exact`, later. One loop.
Task<Result<VersionedSnapshot>> choose_snapshot(std::shared_ptr<Cacher> cacher, Range range,
                                                std::optional<Version> version, bool is_exact);

// Answers from one cluster's cache, which must be ready. Nothing when only the API server can.
Task<std::optional<http::Response>> read_from_cache(std::shared_ptr<Cacher> cacher,
                                                    ReadRequest read);

}  // namespace keelson::proxy
