#include "src/client/discovery.h"

#include <algorithm>
#include <array>

#include "keelson/api/paths.h"
#include "keelson/async/signal.h"
#include "keelson/base/text.h"

namespace keelson::detail {
namespace {

// How recently a document must have been fetched, in each of two attempts. The first accepts a
// cached document, and the second asks the server again.
std::array<Instant, 2> freshness_steps() { return {now() - 10min, now()}; }

struct GroupVersion {
  explicit GroupVersion(std::string_view api_version) : version(api_version) {
    if (const std::size_t slash = api_version.find('/'); slash != std::string_view::npos) {
      group = api_version.substr(0, slash);
      version = api_version.substr(slash + 1);
    }
  }

  std::string group;
  std::string version;
};

bool is_subresource(const Value& entry) { return entry["name"].as_string().contains('/'); }

Resource resource_from(std::string_view api_version, const Value& entry) {
  GroupVersion parts(api_version);
  return {.group = std::move(parts.group),
          .version = std::move(parts.version),
          .plural = std::string(entry["name"].as_string()),
          .kind = std::string(entry["kind"].as_string()),
          .namespaced = entry["namespaced"].as_bool()};
}

bool has_full_name(const Value& entry, std::string_view name) {
  return !name.empty() && !is_subresource(entry) &&
         std::ranges::any_of(std::array{"name", "singularName", "kind"}, [&](const char* field) {
           return equal_ignoring_case(entry[field].as_string(), name);
         });
}

bool has_short_name(const Value& entry, std::string_view name) {
  return std::ranges::any_of(entry["shortNames"].items(),
                             [&](const Value& alias) { return alias.as_string() == name; });
}

// In the server's order of preference. The qualifier is "", "<group>" or "<version>.<group>".
std::vector<std::string> versions_to_search(const Value& groups, std::string_view qualifier) {
  std::vector<std::string> found;
  const auto consider = [&](std::string_view api_version) {
    const GroupVersion parts(api_version);
    const bool wanted = qualifier.empty() || qualifier == parts.group ||
                        qualifier == parts.version + "." + parts.group;
    if (wanted && !api_version.empty() && std::ranges::find(found, api_version) == found.end()) {
      found.emplace_back(api_version);
    }
  };
  consider("v1");
  for (const Value& group : groups.items()) {
    consider(group.at({"preferredVersion", "groupVersion"}).as_string());
    for (const Value& version : group["versions"].items()) {
      consider(version["groupVersion"].as_string());
    }
  }
  return found;
}

}  // namespace

Task<Result<Value>> Discovery::document(Client client, std::string path, Instant fetched_since) {
  if (const auto kept = documents_.find(path);
      kept != documents_.end() && kept->second.fetched >= fetched_since) {
    co_return kept->second.value;
  }
  KEELSON_CO_TRY(Value value, co_await client.call({.target = path}));
  documents_[path] = {value, now()};
  co_return value;
}

Task<Result<Value>> Discovery::resources(Client client, std::string api_version,
                                         Instant fetched_since) {
  const GroupVersion parts(api_version);
  KEELSON_CO_TRY(const std::string path, group_version_path(parts.group, parts.version));
  const Result<Value> list = co_await document(client, path, fetched_since);
  if (list) co_return (*list)["resources"];
  if (list.error().code() != 404) co_return list.error().within("cannot discover " + api_version);
  documents_.erase(path);
  co_return Value();
}

Task<Result<Resource>> Discovery::find_kind(Client client, std::string api_version,
                                            std::string kind) {
  for (const Instant since : freshness_steps()) {
    KEELSON_CO_TRY(const Value entries, co_await resources(client, api_version, since));
    if (entries.is_null()) break;
    for (const Value& entry : entries.items()) {
      if (!is_subresource(entry) && entry["kind"].as_string() == kind) {
        co_return resource_from(api_version, entry);
      }
    }
  }
  co_return Error(fmt::format("the server has no kind {} in {}", quote(kind), quote(api_version)),
                  "NotFound", 404);
}

Task<Result<Resource>> Discovery::find_resource(Client client, std::string name) {
  const auto [remembered, fresh] = freshness_steps();
  Result<Resource> found = co_await search(client, name, remembered);
  if (found || found.error().code() != 404) co_return found;
  co_return co_await search(client, name, fresh);
}

Task<Result<Resource>> Discovery::search(Client client, std::string name, Instant fetched_since) {
  const std::size_t dot = name.find('.');
  const std::string word = to_lower(name.substr(0, dot));
  const std::string qualifier = dot == std::string::npos ? "" : to_lower(name.substr(dot + 1));
  KEELSON_CO_TRY(const Value root, co_await document(client, "/apis", fetched_since));
  std::optional<Resource> by_short_name;
  std::string unreachable;
  for (const std::string& api_version : versions_to_search(root["groups"], qualifier)) {
    const Result<Value> entries = co_await resources(client, api_version, fetched_since);
    if (!entries) {
      // One broken extension server must not hide the other groups.
      if (!qualifier.empty() || api_version == "v1") co_return entries.error();
      unreachable += "; " + entries.error().message();
      continue;
    }
    for (const Value& entry : entries->items()) {
      if (has_full_name(entry, word)) co_return resource_from(api_version, entry);
      if (!by_short_name && has_short_name(entry, word)) {
        by_short_name = resource_from(api_version, entry);
      }
    }
  }
  if (by_short_name) co_return *by_short_name;
  co_return Error(fmt::format("the server has no resource {}{}", quote(name), unreachable),
                  "NotFound", 404);
}

}  // namespace keelson::detail
