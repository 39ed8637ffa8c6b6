#include "apps/policy/engine/cel/discovery.h"

#include "keelson/api/schema.h"
#include "keelson/base/text.h"

namespace keelson::policy {

Result<Resource> find_api_resource(ConfinedCluster& cluster, std::string_view api_version,
                                   std::string_view name) {
  const std::size_t slash = api_version.find('/');
  const std::string_view group =
      slash == std::string_view::npos ? "" : api_version.substr(0, slash);
  const std::string_view version = api_version.substr(slash + 1);
  for (const BuiltinKind& builtin : builtin_kinds()) {
    if ((builtin.plural == name || builtin.kind == name) && builtin.group == group &&
        builtin.version == version) {
      return builtin.resource();
    }
  }
  const Error unknown(fmt::format("{} has no resource {}", quote(api_version), quote(name)),
                      "NotFound");
  if (group.empty()) return unknown;
  const Result<Value> listed = cluster.discover(group, version);
  if (!listed) return listed.error().reason() == "NotFound" ? unknown : listed.error();
  for (const Value& one : (*listed)["resources"].items()) {
    const std::string_view plural = one["name"].as_string();
    const std::string_view kind = one["kind"].as_string();
    if (plural.contains('/') || (plural != name && kind != name)) continue;
    return Resource{std::string(group), std::string(version), std::string(plural),
                    std::string(kind), one["namespaced"].as_bool()};
  }
  return unknown;
}

}  // namespace keelson::policy
