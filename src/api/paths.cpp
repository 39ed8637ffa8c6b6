#include "keelson/api/paths.h"

#include "keelson/api/names.h"
#include "keelson/base/percent_encoding.h"
#include "keelson/base/text.h"

namespace keelson {
namespace {

struct PathBuilder {
  Result<> add(std::string_view what, std::string_view segment) {
    if (segment.empty()) return Error(fmt::format("the {} is empty", what), "Unsent");
    if (!is_path_segment(segment)) {
      return Error(fmt::format(R"(the {} {} may not be "." or "..", nor contain "/" or "%")", what,
                               quote(segment)),
                   "Unsent");
    }
    path += '/';
    path += escapes ? percent_encode(segment) : std::string(segment);
    return {};
  }

  Result<> add_group_version(std::string_view group, std::string_view version) {
    path += group.empty() ? "/api" : "/apis";
    if (!group.empty()) KEELSON_CHECK(add("API group", group));
    return add("API version", version);
  }

  Result<std::string> build(const Resource& resource, std::string_view ns, std::string_view name,
                            std::string_view subresource) && {
    const bool names_object = !name.empty() || !subresource.empty();
    KEELSON_CHECK(add_group_version(resource.group, resource.version));
    if (resource.namespaced && (!ns.empty() || names_object)) {
      path += "/namespaces";
      KEELSON_CHECK(add("namespace", ns));
    }
    KEELSON_CHECK(add("resource", resource.plural));
    if (names_object) KEELSON_CHECK(add("name", name));
    if (!subresource.empty()) KEELSON_CHECK(add("subresource", subresource));
    return std::move(path);
  }

  bool escapes = true;
  std::string path;
};

}  // namespace

Result<std::string> api_path(const Resource& resource, std::string_view ns, std::string_view name,
                             std::string_view subresource) {
  return PathBuilder().build(resource, ns, name, subresource);
}

Result<std::string> unescaped_api_path(const Resource& resource, std::string_view ns,
                                       std::string_view name) {
  return PathBuilder{.escapes = false}.build(resource, ns, name, {});
}

Result<std::string> group_version_path(std::string_view group, std::string_view version) {
  PathBuilder builder;
  KEELSON_CHECK(builder.add_group_version(group, version));
  return std::move(builder.path);
}

}  // namespace keelson
