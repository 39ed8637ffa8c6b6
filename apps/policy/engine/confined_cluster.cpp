#include "apps/policy/engine/confined_cluster.h"

#include <algorithm>

#include "keelson/api/paths.h"
#include "keelson/api/schema.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/images/query.h"

namespace keelson::policy {
namespace {

// Whether the path is /api/V/namespaces/NS[/...] or /apis/G/V/namespaces/NS[/...], and stays so
// when a server decodes and cleans it.
bool is_path_inside(std::string_view url, std::string_view ns) {
  const std::string path = to_lower(url.substr(0, url.find('?')));
  if (path.contains("%2f") || path.contains("%2e") || path.contains("//")) return false;
  const std::vector<std::string_view> steps = split(path, '/');
  if (steps.size() < 5 || !steps[0].empty()) return false;
  if (std::ranges::any_of(steps, [](auto step) { return step == "." || step == ".."; })) {
    return false;
  }
  if (steps[1] != "api" && steps[1] != "apis") return false;
  const std::size_t at = steps[1] == "api" ? 3 : 4;
  return at + 1 < steps.size() && steps[at] == "namespaces" && steps[at + 1] == ns;
}

}  // namespace

bool is_path_step(std::string_view text) {
  return !text.starts_with('.') &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

template <class T>
Result<T> ConfinedCluster::noted(Result<T> answer) {
  if (!answer && answer.error().reason() == kNotLoaded) incomplete_ = true;
  return answer;
}

Error ConfinedCluster::out_of_reach(std::string_view what) const {
  return Error(fmt::format("a policy of namespace {} cannot reach {}", ns_, what), "Forbidden");
}

Result<> ConfinedCluster::check_reach(std::string_view api_version, std::string_view kind,
                                      std::string_view ns) const {
  if (ns_.empty()) return {};
  if (ns != ns_) return out_of_reach(ns.empty() ? "outside it" : "namespace " + quote(ns));
  const BuiltinKind* builtin =
      api_version.empty() ? find_builtin_name(kind) : find_builtin_kind(api_version, kind);
  if (builtin == nullptr || builtin->namespaced) return {};
  return out_of_reach(fmt::format("the cluster-scoped kind {}", kind));
}

Result<Value> ConfinedCluster::get(std::string_view api_version, std::string_view kind,
                                   std::string_view ns, std::string_view name) {
  KEELSON_CHECK(check_reach(api_version, kind, ns));
  if (name.empty()) return fail("the name of the {} is empty", kind);
  KEELSON_TRY(Value object, noted(cluster_.get(api_version, kind, ns, name)));
  // The API server ignores the namespace in a request for a cluster-scoped custom kind, so the
  // object's own namespace is checked too.
  KEELSON_CHECK(check_reach(api_version, kind, object.at({"metadata", "namespace"}).as_string()));
  return object;
}

Result<std::vector<Value>> ConfinedCluster::select(std::string_view api_version,
                                                   std::string_view kind, std::string_view ns,
                                                   const LabelSelector& labels) {
  if (ns.empty()) ns = ns_;
  KEELSON_CHECK(check_reach(api_version, kind, ns));
  KEELSON_TRY(std::vector<Value> objects, noted(cluster_.select(api_version, kind, ns, labels)));
  std::erase_if(objects, [&](const Value& object) {
    return !ns_.empty() && object.at({"metadata", "namespace"}).as_string() != ns_;
  });
  return objects;
}

Result<Value> ConfinedCluster::call(const ApiCall& call) {
  if (!ns_.empty() && !call.service.is_null()) return out_of_reach("a service");
  if (!ns_.empty() && !is_path_inside(call.url, ns_)) return out_of_reach(quote(call.url));
  return noted(cluster_.call(call));
}

Result<Value> ConfinedCluster::global_entry(std::string_view name) {
  if (!ns_.empty()) return out_of_reach("the global context");
  return noted(cluster_.global_entry(name));
}

Result<ImageAnswer> ConfinedCluster::image(const ImageQuery& query) {
  if (ns_.empty()) return noted(cluster_.image(query));
  for (const std::string& secret : query.credentials.secrets) {
    const std::size_t slash = secret.find('/');
    if (slash != std::string::npos && secret.substr(0, slash) != ns_) {
      return out_of_reach("the Secret " + quote(secret));
    }
  }
  ImageQuery confined = query;
  confined.policy_ns = ns_;
  return noted(cluster_.image(confined));
}

Result<Value> ConfinedCluster::discover(std::string_view group, std::string_view version) {
  if (version.empty() || !is_path_step(group) || !is_path_step(version)) {
    return Error("there is no such API version", "NotFound");
  }
  KEELSON_TRY(std::string path, group_version_path(group, version));
  return noted(cluster_.call({.url = std::move(path)}));
}

Result<Value> ConfinedCluster::get_namespace(std::string_view name) {
  return noted(cluster_.get("v1", "Namespace", "", name));
}

}  // namespace keelson::policy
