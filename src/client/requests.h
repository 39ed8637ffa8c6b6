#pragma once

#include <string>
#include <string_view>

#include "keelson/client/client.h"

#include "src/client/wire_format.h"

// The parts of requests to the API server. An error has the reason "Unsent".
namespace keelson::detail {

// As api_path(), but an empty namespace or name is an error and never widens the request.
Result<std::string> collection_path(const Resource& resource, std::string_view ns);
Result<std::string> object_path(const Resource& resource, const Key& key,
                                std::string_view subresource = {});

// An empty value is left out.
void add_parameter(std::string& target, std::string_view name, std::string_view value);
void add_selectors(std::string& target, const Query& query);

// A list or a watch, with its selectors.
Result<http::Request> query_request(const Query& query, BodyShape shape, const Decoding& decoding);

}  // namespace keelson::detail
