#include "apps/policy/offline/file_cluster.h"

#include "keelson/api/paths.h"
#include "keelson/api/schema.h"
#include "keelson/api/selector.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"

#include "apps/policy/engine/images/query.h"
#include "apps/policy/engine/wildcard.h"
#include "apps/policy/offline/files.h"

namespace keelson::policy {
namespace {

bool is_of(const Value& object, std::string_view api_version, std::string_view kind,
           std::string_view ns) {
  return wildcard_match(kind, object["kind"].as_string()) &&
         (api_version.empty() || wildcard_match(api_version, object["apiVersion"].as_string())) &&
         (ns.empty() || namespace_of(object) == ns);
}

// The API server's list of the resources in a group's version. A custom kind counts as namespaced.
Value resources_of(const Value& objects, std::string_view api_version) {
  std::vector<Value> resources;
  for (const Value& object : objects.items()) {
    if (object["apiVersion"].as_string() != api_version) continue;
    const Resource resource = guess_resource(api_version, object["kind"].as_string());
    resources.push_back(Value::map(
        {{"name", resource.plural}, {"kind", resource.kind}, {"namespaced", resource.namespaced}}));
  }
  return Value::map({{"resources", Value::take_array(resources)}});
}

}  // namespace

bool FileCluster::offers(Source source) const {
  if (source == Source::registry) return files_.registries.gives_metadata;
  if (source == Source::global_entry) return files_.global_entries.size() > 0;
  return files_.is_whole || (source == Source::api_call && files_.responses.size() > 0);
}

Result<Value> FileCluster::get(std::string_view api_version, std::string_view kind,
                               std::string_view ns, std::string_view name) {
  const bool is_namespace = kind == "Namespace";
  if (is_namespace && files_.namespaces.contains(name)) return files_.namespaces[name];
  if (!is_namespace || files_.is_whole) {
    for (const Value& object : files_.objects.items()) {
      if (name_of(object) == name && is_of(object, api_version, kind, ns)) return object;
    }
  }
  return Error(fmt::format("no file holds the {} {}/{}", kind, ns, name), "NotFound");
}

Result<std::vector<Value>> FileCluster::list(std::string_view api_version, std::string_view kind,
                                             std::string_view ns) {
  std::vector<Value> found;
  for (const Value& object : files_.objects.items()) {
    if (is_of(object, api_version, kind, ns)) found.push_back(object);
  }
  return found;
}

Result<Value> FileCluster::call(const ApiCall& call) {
  for (const Value& entry : files_.responses.items()) {
    const std::string_view url = trim(entry[entry.contains("url") ? "url" : "urlPath"].as_string());
    const std::string_view method = entry["method"].as_string();
    if (url != call.url || (!method.empty() && !equal_ignoring_case(method, call.method))) continue;
    const std::int64_t code = entry["response"]["statusCode"].as_integer(200);
    if (call.wants_status) {
      // Kyverno's CLI has a mocked map under `body`, and its server has the map's keys at the top.
      const Value answer = with_status(entry["response"]["body"], code);
      return answer.contains("body") ? answer : answer.with("body", entry["response"]["body"]);
    }
    if (code >= 300) return fail("HTTP {} from {}", code, quote(call.url));
    return entry["response"]["body"];
  }
  if (call.url.starts_with("/apis/") && split(call.url, '/').size() == 4) {
    return resources_of(files_.objects, std::string_view(call.url).substr(6));
  }
  if (files_.is_whole && call.service.is_null() && call.method == "GET") return serve(call.url);
  return fail("apiCallResponses has no answer to {} {}", call.method, quote(call.url));
}

Result<Value> FileCluster::serve(std::string_view url) const {
  KEELSON_TRY(const http::Target target, http::Target::parse(url));
  KEELSON_TRY(const auto labels, LabelSelector::parse(target.parameter("labelSelector")));
  KEELSON_TRY(const auto fields, FieldSelector::parse(target.parameter("fieldSelector")));
  std::string_view path = target.path;
  if (path.ends_with('/')) path.remove_suffix(1);
  std::vector<Value> items;
  for (const Value& object : files_.objects.items()) {
    const Resource resource =
        guess_resource(object["apiVersion"].as_string(), object["kind"].as_string());
    const auto is_asked = [&](std::string_view ns, std::string_view name) {
      const Result<std::string> own = unescaped_api_path(resource, ns, name);
      return own && *own == path;
    };
    if (!name_of(object).empty() && is_asked(namespace_of(object), name_of(object))) return object;
    if (!is_asked("", "") && !is_asked(namespace_of(object), "")) continue;
    if (labels.matches(object.at({"metadata", "labels"})) && fields.matches(object)) {
      items.push_back(object);
    }
  }
  // After the version, the segments of a path alternate between a collection and an object.
  const bool names_object = split(path, '/').size() % 2 == (path.starts_with("/api/") ? 1U : 0U);
  if (names_object) return Error("no file holds " + quote(path), "NotFound");
  return Value::map({{"items", Value::take_array(items)}});
}

Result<Value> FileCluster::global_entry(std::string_view name) {
  if (const Value* data = files_.global_entries.find(name)) return *data;
  return Error("globalContextEntries has no entry " + quote(name), "NotFound");
}

Result<ImageAnswer> FileCluster::image(const ImageQuery& query) {
  if (query.want != ImageQuery::Want::metadata) return images_.read(query);
  if (const Value* data = files_.images.find(query.image)) return ImageAnswer{.metadata = *data};
  if (files_.registries.gives_metadata) return images_.read(query);
  return Error("the context file has no image " + quote(query.image), kNoRegistry);
}

}  // namespace keelson::policy
