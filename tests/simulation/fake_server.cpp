#include "tests/simulation/fake_server.h"

#include <algorithm>
#include <array>

#include "keelson/api/strategic_merge.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "tests/simulation/reads.h"

namespace keelson::simulation {
namespace {

// What a path names. Its parts last as long as the path does.
struct Route {
  explicit Route(std::string_view path) {
    const auto all = split(path, '/');
    auto rest = std::span(all).subspan(1);
    const auto take = [&] {
      if (rest.empty()) return std::string_view();
      return std::exchange(rest, rest.subspan(1)).front();
    };
    if (take() == "apis" && !rest.empty()) api_version.append(take()).append("/");
    api_version += take();
    if (rest.size() > 2 && rest[0] == "namespaces" && rest[2] != "status" &&
        rest[2] != "finalize") {
      take();
      ns = take();
    }
    plural = take();
    name = take();
    const std::string_view subresource = take();
    of_status = subresource == "status" || subresource == "approval";
  }

  std::string api_version;
  std::string_view ns;
  std::string_view plural;
  std::string_view name;
  bool of_status = false;
};

Error no_such_route() { return Error("the server could not find the resource", "NotFound", 404); }

// With a group for each kind, which comes to the same.
Value aggregated_discovery(bool of_core, bool is_for_collector, bool has_failing_group) {
  std::vector<Value> groups;
  if (has_failing_group && !of_core) {
    const Value version = Value::map({{"freshness", "Stale"}, {"version", "v1"}});
    groups.push_back(Value::map({{"metadata", Value::map({{"name", "failing.example.com"}})},
                                 {"versions", Value::array({version})}}));
  }
  const Value verbs = is_for_collector
                          ? Value::array({"delete", "deletecollection", "list", "watch"})
                          : Value::array({"watch"});
  for (const Kind& kind : served_kinds()) {
    const Resource& resource = kind.resource;
    if (resource.group.empty() != of_core) continue;
    if (is_for_collector && resource != resources::events() &&
        std::ranges::count(Store::collected_kinds(), resource) == 0) {
      continue;
    }
    const Value entry = Value::map({{"resource", resource.plural},
                                    {"responseKind", Value::map({{"kind", resource.kind}})},
                                    {"scope", resource.namespaced ? "Namespaced" : "Cluster"},
                                    {"verbs", verbs}});
    const Value version =
        Value::map({{"resources", Value::array({entry})}, {"version", resource.version}});
    groups.push_back(Value::map({{"metadata", Value::map({{"name", resource.group}})},
                                 {"versions", Value::array({version})}}));
  }
  return Value::map(
      {{"items", Value::array(std::move(groups))}, {"kind", "APIGroupDiscoveryList"}});
}

// There are only eight, and every seed asks for them many times.
const std::string& discovery_document(const Store& store, bool of_core) {
  static const auto kDocuments = [] {
    std::array<std::string, 8> all;
    for (std::size_t at = 0; at < all.size(); ++at)
      all[at] = to_json(aggregated_discovery(at % 2 == 1, at / 2 % 2 == 1, at / 4 == 1));
    return all;
  }();
  return kDocuments[(of_core ? 1 : 0) + (store.leaves_chores_to_program ? 2 : 0) +
                    (store.has_failing_group ? 4 : 0)];
}

Result<Value> discovery(const Route& route) {
  std::vector<Value> groups;
  std::vector<Value> resources;
  for (const Kind& kind : served_kinds()) {
    const Resource& resource = kind.resource;
    if (route.api_version.empty() && !resource.group.empty()) {
      groups.push_back(Value().with({"preferredVersion", "groupVersion"}, resource.api_version()));
    }
    if (resource.api_version() != route.api_version) continue;
    resources.push_back(Value::map(
        {{"kind", resource.kind}, {"name", resource.plural}, {"namespaced", resource.namespaced}}));
  }
  if (route.api_version.empty()) return Value::map({{"groups", Value::array(std::move(groups))}});
  if (resources.empty()) return no_such_route();
  return Value::map({{"resources", Value::array(std::move(resources))}});
}

// A user may do anything to a subresource if one of its groups has that name.
Result<http::Response> review_access(const http::Request& request) {
  KEELSON_TRY(const Value review, parse_json(request.body));
  const bool is_allowed =
      std::ranges::count(review.at({"spec", "groups"}).items(),
                         review["spec"]["resourceAttributes"]["subresource"]) > 0;
  return http::Response{.body = to_json(review.with({"status", "allowed"}, is_allowed))};
}

Result<Object> apply_as_guarded(Store& store, const Resource& resource, const Object& object) {
  const Object* current = store.find(resource, object.key());
  if (!object.uid().empty() && !object.resource_version().empty() &&
      (current == nullptr || current->uid() != object.uid() ||
       current->resource_version() != object.resource_version())) {
    return Error("the object has been modified", "Conflict", 409);
  }
  return store.apply(Actor::program, object);
}

Result<Object> patch(Store& store, const Resource& resource, const Route& route,
                     std::string_view type, const Value& body) {
  if (type == "application/apply-patch+yaml")
    return apply_as_guarded(store, resource, Object(body));
  const bool is_strategic = type == "application/strategic-merge-patch+json";
  if (type != "application/merge-patch+json" && !is_strategic) {
    return Error("the fake API server lacks this kind of patch", "UnsupportedMediaType", 415);
  }
  KEELSON_TRY(const Object current, store.get(resource, Key(route.ns, route.name)));
  KEELSON_TRY(const Value patched,
              is_strategic
                  ? apply_strategic_merge_patch(current.value(), body,
                                                Schema::of(route.api_version, resource.kind))
                  : Result<Value>(apply_merge_patch(current.value(), body)));
  return store.update(Actor::program, Object(patched), route.of_status);
}

Result<Object> act_on_object(Store& store, const Resource& resource, const Route& route,
                             const http::Request& request) {
  if (request.method == "GET") return store.get(resource, Key(route.ns, route.name));
  KEELSON_TRY(const Value body, parse_json(request.body));
  if (request.method == "POST") return store.create(Actor::program, Object(body));
  if (request.method == "PUT") return store.update(Actor::program, Object(body), route.of_status);
  if (request.method == "PATCH") {
    return patch(store, resource, route, request.headers.get("content-type"), body);
  }
  const Value& guards = body["preconditions"];
  const DeleteOptions options{
      .uid = std::string(guards["uid"].as_string()),
      .resource_version = std::string(guards["resourceVersion"].as_string()),
      .propagation = std::string(body["propagationPolicy"].as_string())};
  if (!route.name.empty()) {
    KEELSON_CHECK(
        store.remove(Actor::program, Object::make(resource, route.ns, route.name), options));
  } else {
    const Objects objects = store.all(resource);
    for (const auto& [key, object] : objects) {
      if (key.ns() == route.ns) KEELSON_CHECK(store.remove(Actor::program, object, options));
    }
  }
  return Object(Value::map({{"kind", "Status"}, {"status", "Success"}}));
}

Result<http::Response> answer(Store& store, const http::Request& request,
                              const ServerOptions& options) {
  KEELSON_TRY(const http::Target target, http::Target::parse(request.target));
  const Route route(target.path);
  if (request.headers.get("accept").contains("APIGroupDiscoveryList")) {
    return http::Response{.body = discovery_document(store, target.path == "/api")};
  }
  if (route.plural.empty()) {
    KEELSON_TRY(const Value document, discovery(route));
    return http::Response{.body = to_json(document)};
  }
  if (route.plural == "subjectaccessreviews") return review_access(request);
  Store::Table* table = store.find_table(route.api_version, route.plural);
  if (table == nullptr) return no_such_route();
  const Resource& resource = table->kind->resource;
  if (request.method != "GET" || !route.name.empty()) {
    KEELSON_TRY(const Object object, act_on_object(store, resource, route, request));
    return http::Response{.body = to_json(object.value())};
  }
  Selection selection{.table = table, .query = {.resource = resource, .ns = std::string(route.ns)}};
  KEELSON_TRY(selection.query.labels, LabelSelector::parse(target.parameter("labelSelector")));
  KEELSON_TRY(selection.query.fields, FieldSelector::parse(target.parameter("fieldSelector")));
  selection.query.metadata_only = request.headers.get("accept").contains("PartialObjectMetadata");
  return target.parameter("watch") == "true"
             ? answer_watch(store, std::move(selection), target, options)
             : answer_list(store, selection, target, options);
}

}  // namespace

Task<Result<http::Response>> FakeServer::send(http::Request request) {
  Result<http::Response> response = answer(*store_, request, options_);
  if (response) co_return std::move(response);
  const Error& error = response.error();
  const Error refusal = error.code() != 0 ? error : Error(error.message(), "BadRequest", 400);
  co_return http::Response{.status = refusal.code(), .body = to_json(status_of(refusal))};
}

}  // namespace keelson::simulation
