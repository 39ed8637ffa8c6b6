#pragma once

#include <string>
#include <string_view>

#include "keelson/client/client.h"

#include "src/client/json_scan.h"

// The API's URLs. A name that would change a path's meaning is an error with the reason "Unsent".
namespace keelson::detail {

// "/api/v1" or "/apis/apps/v1".
Result<std::string> group_version_path(std::string_view group, std::string_view version);
// Where objects are created.
Result<std::string> collection_path(const Resource& resource, std::string_view ns);
Result<std::string> object_path(const Resource& resource, const Key& key,
                                std::string_view subresource = {});

// An empty value is left out.
void add_parameter(std::string& target, std::string_view name, std::string_view value);

// A list or a watch, with its selectors.
Result<http::Request> query_request(const Query& query, JsonSplitter::Shape shape);

}  // namespace keelson::detail
