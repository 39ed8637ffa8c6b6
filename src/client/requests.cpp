#include "src/client/requests.h"

#include "keelson/api/paths.h"
#include "keelson/api/protobuf.h"
#include "keelson/http/url.h"

namespace keelson::detail {

Result<std::string> collection_path(const Resource& resource, std::string_view ns) {
  if (resource.namespaced && ns.empty()) return Error("the namespace is empty", "Unsent");
  return api_path(resource, ns);
}

Result<std::string> object_path(const Resource& resource, const Key& key,
                                std::string_view subresource) {
  if (key.name().empty()) return Error("the name is empty", "Unsent");
  return api_path(resource, key.ns(), key.name(), subresource);
}

void add_parameter(std::string& target, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  target += fmt::format("{}{}={}", target.contains('?') ? '&' : '?', name, http::escape(value));
}

void add_selectors(std::string& target, const Query& query) {
  add_parameter(target, "labelSelector", query.labels.text());
  add_parameter(target, "fieldSelector", query.fields.text());
}

Result<http::Request> query_request(const Query& query, BodyShape shape, const Decoding& decoding) {
  const bool is_watch = shape == BodyShape::watch;
  http::Request request;
  KEELSON_TRY(request.target, api_path(query.resource, query.ns));
  add_selectors(request.target, query);
  if (is_watch) add_parameter(request.target, "watch", "true");
  const std::string form =
      query.metadata_only
          ? fmt::format(";as=PartialObjectMetadata{};g=meta.k8s.io;v=v1", is_watch ? "" : "List")
          : "";
  std::string accept = "application/json";
  if (query.metadata_only) accept = fmt::format("{0}{1},{0}", accept, form);
  if (decoding.protobuf && !decoding.wire_json &&
      (query.metadata_only ||
       protobuf::knows({query.resource.api_version(), query.resource.kind}))) {
    accept = fmt::format("{}{},{}", protobuf::kContentType, form, accept);
  }
  request.headers.set("accept", accept);
  return request;
}

}  // namespace keelson::detail
