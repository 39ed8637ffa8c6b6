#include "src/client/paths.h"

#include "keelson/base/text.h"
#include "keelson/http/url.h"

namespace keelson::detail {
namespace {

// Escaping is not enough, since the server decodes a path before it splits it.
Result<> add_segment(std::string& path, std::string_view what, std::string_view text) {
  if (text.empty()) return Error(fmt::format("the {} is empty", what), "Unsent");
  if (text == "." || text == ".." || text.find_first_of("/%") != std::string_view::npos) {
    return Error(fmt::format(R"(the {} {} may not be "." or "..", nor contain "/" or "%")", what,
                             quote(text)),
                 "Unsent");
  }
  path += '/';
  path += http::escape(text);
  return {};
}

Result<std::string> resource_path(const Resource& resource, bool in_namespace,
                                  std::string_view ns) {
  KEELSON_TRY(std::string path, group_version_path(resource.group, resource.version));
  if (in_namespace) {
    path += "/namespaces";
    KEELSON_CHECK(add_segment(path, "namespace", ns));
  }
  KEELSON_CHECK(add_segment(path, "resource", resource.plural));
  return path;
}

}  // namespace

Result<std::string> group_version_path(std::string_view group, std::string_view version) {
  std::string path = group.empty() ? "/api" : "/apis";
  if (!group.empty()) KEELSON_CHECK(add_segment(path, "API group", group));
  KEELSON_CHECK(add_segment(path, "API version", version));
  return path;
}

Result<std::string> collection_path(const Resource& resource, std::string_view ns) {
  return resource_path(resource, resource.namespaced, ns);
}

Result<std::string> object_path(const Resource& resource, const Key& key,
                                std::string_view subresource) {
  KEELSON_TRY(std::string path, collection_path(resource, key.ns()));
  KEELSON_CHECK(add_segment(path, "name", key.name()));
  if (!subresource.empty()) KEELSON_CHECK(add_segment(path, "subresource", subresource));
  return path;
}

void add_parameter(std::string& target, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  target += fmt::format("{}{}={}", target.contains('?') ? '&' : '?', name, http::escape(value));
}

Result<http::Request> query_request(const Query& query, JsonSplitter::Shape shape) {
  const bool is_watch = shape == JsonSplitter::Shape::watch;
  const bool in_namespace = query.resource.namespaced && !query.ns.empty();
  http::Request request;
  KEELSON_TRY(request.target, resource_path(query.resource, in_namespace, query.ns));
  add_parameter(request.target, "labelSelector", query.labels.text());
  add_parameter(request.target, "fieldSelector", query.fields.text());
  if (is_watch) add_parameter(request.target, "watch", "true");
  std::string accept = "application/json";
  if (query.metadata_only) {
    accept = fmt::format("{0};as=PartialObjectMetadata{1};g=meta.k8s.io;v=v1,{0}", accept,
                         is_watch ? "" : "List");
  }
  request.headers.set("accept", accept);
  return request;
}

}  // namespace keelson::detail
