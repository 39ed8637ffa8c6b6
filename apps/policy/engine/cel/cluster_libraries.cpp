#include <array>

#include "keelson/api/paths.h"
#include "keelson/api/selector.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/cel/discovery.h"
#include "apps/policy/engine/cel/expression.h"
#include "apps/policy/engine/cel/libraries.h"
#include "apps/policy/engine/generated.h"

namespace keelson::policy {
namespace {

using cel::Datum;

ConfinedCluster& cluster_of(const cel::Call& call) {
  return CelScope::of(call).evaluation().cluster();
}

// The arguments of resource.Get, List and Post: a resource, further strings, and perhaps a map.
struct ResourceCall {
  // The namespace is the policy's own unless there are more than `names` strings.
  static Result<ResourceCall> read(const cel::Call& call, std::size_t names);

  Resource resource;
  std::string ns;
  std::string subresource;
  std::string name;
  Value data;
};

Result<ResourceCall> ResourceCall::read(const cel::Call& call, std::size_t names) {
  std::vector<std::string> texts;
  ResourceCall parts;
  for (const Datum& argument : call.arguments) {
    KEELSON_TRY(const Value value, argument.to_json());
    if (value.is_string()) {
      texts.emplace_back(value.as_string());
    } else if (texts.empty()) {
      const Field named(value);
      texts = {Resource{named["group"].text(), named["version"].text()}.api_version(),
               named["resource"].text()};
    } else {
      parts.data = value;
    }
  }
  if (const std::size_t slash = texts[1].find('/');
      slash != std::string::npos && !call.name.ends_with("ist")) {
    parts.subresource = texts[1].substr(slash + 1);
    texts[1].resize(slash);
  }
  KEELSON_TRY(parts.resource, find_api_resource(cluster_of(call), texts[0], texts[1]));
  parts.ns = texts.size() > 2 + names ? texts[2] : CelScope::of(call).evaluation().policy().ns;
  if (names > 0) parts.name = texts.back();
  return parts;
}

Result<> require_cluster(const cel::Call& call) {
  if (cluster_of(call).offers(Cluster::Source::config_map)) return {};
  return fail("{} needs a cluster, or a context file in its place", call.name);
}

Result<Datum> get_resource(const cel::Call& call) {
  KEELSON_CHECK(require_cluster(call));
  KEELSON_TRY(const ResourceCall asked, ResourceCall::read(call, 1));
  if (asked.name.empty()) return fail("{} needs a name", call.name);
  if (!asked.subresource.empty()) {
    KEELSON_TRY(std::string url, api_path(asked.resource, asked.ns, asked.name, asked.subresource));
    KEELSON_TRY(Value answer, cluster_of(call).call({.url = std::move(url)}));
    return answer;
  }
  KEELSON_TRY(Value object, cluster_of(call).get(asked.resource.api_version(), asked.resource.kind,
                                                 asked.ns, asked.name));
  return object;
}

Result<Datum> list_resources(const cel::Call& call) {
  KEELSON_CHECK(require_cluster(call));
  KEELSON_TRY(const ResourceCall asked, ResourceCall::read(call, 0));
  const std::string api_version = asked.resource.api_version();
  KEELSON_TRY(auto objects, cluster_of(call).select(api_version, asked.resource.kind, asked.ns,
                                                    LabelSelector::from_labels(asked.data)));
  return Value::map({{"apiVersion", api_version},
                     {"kind", asked.resource.kind + "List"},
                     {"items", Value::take_array(objects)}});
}

Result<Datum> post_resource(const cel::Call& call) {
  KEELSON_TRY(const ResourceCall asked, ResourceCall::read(call, 0));
  if (!is_path_step(asked.ns)) return fail("{} is not a namespace", quote(asked.ns));
  // A namespace stays in the path even where the resource has none, so that the server refuses it.
  Resource resource = asked.resource;
  resource.namespaced = true;
  const std::string_view name =
      asked.subresource.empty() ? "" : asked.data.at({"metadata", "name"}).as_string();
  KEELSON_TRY(const std::string url, api_path(resource, asked.ns, name, asked.subresource));
  KEELSON_TRY(Value answer,
              cluster_of(call).call({.method = "POST", .url = url, .body = asked.data}));
  return answer;
}

Result<Datum> resource_of_kind(const cel::Call& call) {
  KEELSON_TRY(const Resource found,
              find_api_resource(cluster_of(call), call.text(0), call.text(1)));
  return Value::map(
      {{"group", found.group}, {"version", found.version}, {"resource", found.plural}});
}

Result<Datum> get_global_entry(const cel::Call& call) {
  std::string name(call.text(0));
  if (call.arguments.size() > 1 && !call.text(1).empty()) name.append(".").append(call.text(1));
  const Result<Value> data = cluster_of(call).global_entry(name);
  if (data) return *data;
  if (data.error().reason() == "NotFound") return Value();
  return data.error();
}

// What http.Client() gives.
class HttpClient : public cel::Opaque {
 public:
  explicit HttpClient(std::string_view ca_bundle) : ca_bundle_(ca_bundle) {}
  std::string_view type_name() const override { return "kyverno.http"; }
  const std::string& ca_bundle() const { return ca_bundle_; }

 private:
  std::string ca_bundle_;
};

Result<Datum> make_http_client(const cel::Call& call) {
  return Datum(std::make_shared<const HttpClient>(call.text(0)));
}

// The arguments are perhaps a client, the URL, a POST's body, and perhaps headers.
Result<Datum> call_service(const cel::Call& call) {
  std::span<const Datum> rest = call.arguments;
  ApiCall request{.wants_status = true};
  if (const auto* client = rest.front().as_opaque<HttpClient>()) {
    request.service = request.service.with("caBundle", client->ca_bundle());
    rest = rest.subspan(1);
  }
  request.url = rest.front().as_string();
  request.service = request.service.with("url", request.url);
  rest = rest.subspan(1);
  if (call.name.ends_with("ost")) {
    request.method = "POST";
    KEELSON_TRY(request.body, rest.front().to_json());
    rest = rest.subspan(1);
  }
  if (!rest.empty()) {
    KEELSON_TRY(const Value given, rest.front().to_json());
    std::vector<Value> headers;
    for (const Member& one : given.members()) {
      headers.push_back(Value::map({{"key", one.key}, {"value", one.value}}));
    }
    request.service = request.service.with("headers", Value::take_array(headers));
  }
  KEELSON_TRY(Value answer, cluster_of(call).call(request));
  return answer;
}

// A namespaced policy may leave the namespace out.
Result<Datum> apply_generator(const cel::Call& call) {
  CelScope& scope = CelScope::of(call);
  const std::string_view ns =
      call.arguments.size() > 1 ? call.text(0) : std::string_view(scope.evaluation().policy().ns);
  KEELSON_TRY(const Value objects, call.arguments.back().to_json());
  for (const Value& given : objects.items()) {
    KEELSON_CHECK(generate_into(scope.evaluation(), ns, given, scope.generated()));
  }
  return Value(true);
}

// Kyverno 1.17 capitalizes these names, and later releases do not.
struct TwoSpellings {
  std::array<std::string_view, 2> names;
  // Overloads, separated by semicolons.
  std::string_view parameters;
  Result<Datum> (*call)(const cel::Call&);

  void add_to(std::vector<cel::Function>& functions) const {
    for (const std::string_view name : names) {
      for (const std::string_view overload : split(parameters, ';')) {
        functions.push_back({name, overload, call, false});
      }
    }
  }
};

constexpr auto kClusterFunctions = std::to_array<TwoSpellings>({
    {{"resource.Get", "resource.get"},
     "string,string,string,string;string|map,string,string;map,string",
     get_resource},
    {{"resource.List", "resource.list"},
     "string,string,string,map;string,string,string|map;map,string,map;string|map,string;map,map;"
     "map",
     list_resources},
    {{"resource.Post", "resource.post"},
     "string,string,string,map;string,string,map",
     post_resource},
    {{"resource.ToGVR", "resource.toGVR"}, "string,string", resource_of_kind},
    {{"globalContext.Get", "globalContext.get"}, "string;string,string", get_global_entry},
    {{"http.Client", "http.client"}, "string", make_http_client},
    {{"http.Get", "http.get"}, "string;string,map", call_service},
    {{"http.Post", "http.post"}, "string,dyn;string,dyn,map", call_service},
    {{".Get", ".get"}, "kyverno.http,string;kyverno.http,string,map", call_service},
    {{".Post", ".post"}, "kyverno.http,string,dyn;kyverno.http,string,dyn,map", call_service},
});

}  // namespace

void add_cluster_libraries(std::vector<cel::Function>& functions) {
  for (const TwoSpellings& function : kClusterFunctions) function.add_to(functions);
}

void add_generator_library(std::vector<cel::Function>& functions) {
  TwoSpellings{{"generator.Apply", "generator.apply"}, "string,list;list", apply_generator}.add_to(
      functions);
}

}  // namespace keelson::policy
