#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/selector.h"
#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// Both are in images/query.h.
struct ImageQuery;
struct ImageAnswer;

// The reason of an error that means "ask again once I have fetched this". An evaluation that meets
// it is incomplete, even if the policy handled the error.
inline constexpr std::string_view kNotLoaded = "NotLoaded";

// A context entry's `apiCall`, with its variables substituted and escaped.
struct ApiCall {
  std::string method = "GET";
  // A path on the API server with its query, or the URL of a service.
  std::string url;
  // Null for no body.
  Value body;
  // The entry's `service` ({url, caBundle, headers}), or null for the API server.
  Value service;
  // CEL's http library gets the service's answer as with_status() gives it.
  bool wants_status = false;
  // When it is set, the call is this question to a registry, and the other fields mean nothing.
  std::shared_ptr<const ImageQuery> image;
};

// A map gains the key `statusCode`. Any other answer is first put under the key `body`.
inline Value with_status(const Value& body, std::int64_t status) {
  return (body.is_map() ? body : Value::map({{"body", body}})).with("statusCode", status);
}

// All that policies may read beyond their request. It answers at once, from what it has. Only the
// evaluating thread calls it.
class Cluster {
 public:
  enum class Source : std::uint8_t { config_map, api_call, global_entry, registry };

  virtual ~Cluster() = default;

  // Context entries from a source that is not offered stay undefined, for a values file to fill.
  virtual bool offers(Source /*source*/) const { return true; }

  // A missing object has the reason "NotFound". An empty `api_version` is the preferred one.
  virtual Result<Value> get(std::string_view api_version, std::string_view kind,
                            std::string_view ns, std::string_view name) = 0;
  // With apiVersion and kind on every item. An empty `ns` is every namespace.
  virtual Result<std::vector<Value>> list(std::string_view api_version, std::string_view kind,
                                          std::string_view ns) = 0;
  // Those of list() that have the labels. A cluster that can leave the rest unread overrides it.
  virtual Result<std::vector<Value>> select(std::string_view api_version, std::string_view kind,
                                            std::string_view ns, const LabelSelector& labels) {
    KEELSON_TRY(std::vector<Value> objects, list(api_version, kind, ns));
    std::erase_if(
        objects, [&](const Value& one) { return !labels.matches(one.at({"metadata", "labels"})); });
    return objects;
  }
  virtual Result<Value> call(const ApiCall& call) = 0;
  // The data of a GlobalContextEntry, named "entry" or "entry.projection".
  virtual Result<Value> global_entry(std::string_view name) = 0;
  // What a registry tells of an image. Unless it is overridden, the reason is kNoRegistry.
  virtual Result<ImageAnswer> image(const ImageQuery& query);
};

}  // namespace keelson::policy
