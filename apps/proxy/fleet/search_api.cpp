#include "apps/proxy/fleet/search_api.h"

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/fleet/members/karmada.h"
#include "apps/proxy/fleet/paths.h"
#include "apps/proxy/fleet/rewrite.h"

namespace keelson::proxy::fleet {
namespace {

bool is_group_version(std::string_view path) {
  return path.starts_with(kKarmadaPath) &&
         (path == kKarmadaPath || path.substr(kKarmadaPath.size()) == "/");
}

http::Response discovery_reply() {
  const auto entry = [](std::string_view name, std::string_view singular, std::string_view kind,
                        std::initializer_list<Value> verbs) {
    return Value::map({{"name", name},
                       {"singularName", singular},
                       {"kind", kind},
                       {"namespaced", false},
                       {"verbs", Value::array(verbs)}});
  };
  const Value resources = Value::array(
      {entry("proxying", "proxying", "Proxying", {"create", "delete", "get", "patch", "update"}),
       entry("resourceregistries", "resourceregistry", "ResourceRegistry",
             {"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}),
       entry("resourceregistries/status", "", "ResourceRegistry", {"get", "patch", "update"}),
       entry("search", "search", "Search", {"get"})});
  return {.headers = {{"content-type", "application/json"}},
          .body = to_json(Value::map({{"kind", "APIResourceList"},
                                      {"apiVersion", "v1"},
                                      {"groupVersion", karmada_registries().api_version()},
                                      {"resources", resources}}))};
}

// A CRD takes no strategic merge patch, which `kubectl patch` sends by default. Of a registry's
// lists only two have a merge strategy, so without those and directives it is a plain merge patch.
bool is_plain_merge(const Value& patch) {
  return !patch["metadata"].contains("finalizers") &&
         !patch["metadata"].contains("ownerReferences") && !to_json(patch).contains("\"$");
}

// A body that cannot be read is passed on as it is, and the API server says what is wrong.
void convert_to_stored(http::Request& request) {
  const std::string type = to_lower(request.headers.get("content-type"));
  const Result<Value> body =
      type.contains("yaml") ? parse_yaml(request.body) : parse_json(request.body);
  if (!body) return;
  if ((*body)["apiVersion"] == karmada_registries().api_version()) {
    request.body = to_json(body->with("apiVersion", stored_registries().api_version()));
  }
  if (type.starts_with("application/strategic-merge-patch+json") && is_plain_merge(*body)) {
    request.headers.set("content-type", "application/merge-patch+json");
  }
}

// An APIService hides the same version of a CRD, so the registries are kept through the CRD's other
// version. The group and the resource are the same, and so are the rights that they need.
Task<http::Response> forward_to_crd(std::shared_ptr<Upstream> home, Call* call) {
  const std::string stored = stored_registries().api_version();
  http::Request& request = call->request;
  request.target.replace(0, kKarmadaPath.size(), "/apis/" + stored);
  convert_to_stored(request);
  // The reply must be plain JSON for its apiVersion to be replaced.
  request.headers.remove("accept-encoding");
  if (const std::string_view accept = request.headers.get("accept");
      accept.contains("yaml") || accept.contains("cbor")) {
    request.headers.set("accept", "application/json");
  }
  http::Response reply = co_await home->forwarder().forward_as(call, *call->user);
  const bool is_json = reply.headers.get("content-type").starts_with("application/json");
  if (reply.status == 404 && reply.headers.get("content-type").starts_with("text/plain")) {
    co_return status_reply(503, "ServiceUnavailable",
                           fmt::format("ResourceRegistries are kept in a CRD that serves {}: apply "
                                       "keelson's deploy/proxy/karmada/crd.yaml",
                                       stored));
  }
  if (!is_json) co_return reply;
  // A server-side apply copies the object into kubectl's last-applied annotation, as a JSON string.
  for (const std::string_view mark : {"\"", "\\\""}) {
    reply.body = replacing(std::move(reply.body), fmt::format("{0}{1}{0}", mark, stored),
                           fmt::format("{0}{1}{0}", mark, karmada_registries().api_version()));
  }
  co_return reply;
}

}  // namespace

bool is_for_search_api(const Call& call) {
  if (!call.is_from_front_proxy) return false;
  const Attributes& asked = call.attributes;
  const std::string& path = asked.target.path;
  if (asked.is_resource) {
    return asked.group == karmada_registries().group &&
           asked.version == karmada_registries().version;
  }
  // The aggregator merges these documents into its own, so it must not be given the home cluster's.
  const bool is_aggregator =
      call.user->name == "system:kube-aggregator" || call.user->name == "system:aggregator";
  return is_group_version(path) ||
         (is_aggregator && (path == "/apis" || path.starts_with("/openapi/")));
}

Task<http::Response> serve_search_api(std::shared_ptr<Upstream> home, Call* call) {
  const Attributes& asked = call->attributes;
  if (asked.resource == karmada_registries().plural &&
      call->request.target.starts_with(kKarmadaPath)) {
    co_return co_await forward_to_crd(std::move(home), call);
  }
  if (is_group_version(asked.target.path) && asked.verb == "get") co_return discovery_reply();
  // After a 404 the aggregator reads the group's own discovery, and takes the OpenAPI from the CRD.
  co_return status_reply(404, "NotFound", "the server could not find the requested resource");
}

}  // namespace keelson::proxy::fleet
