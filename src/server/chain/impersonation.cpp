#include "src/server/chain/impersonation.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

namespace keelson::server {
namespace {

// Each header costs a SubjectAccessReview, so their number is bounded.
constexpr std::ptrdiff_t kMaxImpersonationHeaders = 512;

Attributes right_to_be(std::string_view resource, std::string_view name) {
  const bool is_core = resource != "uids" && resource != "userextras";
  return {.verb = "impersonate",
          .is_resource = true,
          .group = is_core ? "" : "authentication.k8s.io",
          .version = is_core ? "" : "v1",
          .resource = std::string(resource),
          .name = std::string(name),
          .is_name_in_path = true};
}

void add_user(Impersonation& wish, bool has_groups) {
  const std::vector<std::string_view> parts = split(wish.user.name, ':');
  if (parts.size() != 4 || parts[0] != "system" || parts[1] != "serviceaccount" ||
      !is_dns_label(parts[2]) || !is_dns_subdomain(parts[3])) {
    wish.rights.push_back(right_to_be("users", wish.user.name));
    return;
  }
  wish.rights.push_back(right_to_be("serviceaccounts", parts[3]));
  wish.rights.back().ns = parts[2];
  if (has_groups) return;
  wish.user.groups = {"system:serviceaccounts", fmt::format("system:serviceaccounts:{}", parts[2])};
}

void add_extra(Impersonation& wish, std::string_view escaped_name, std::string_view text) {
  const auto decoded = http::Target::parse(fmt::format("/{}", escaped_name));
  const std::string name = decoded ? decoded->path.substr(1) : std::string(escaped_name);
  wish.user.extra = wish.user.extra.with(name, wish.user.extra[name].appended(text));
  wish.rights.push_back(right_to_be("userextras", text));
  wish.rights.back().subresource = name;
}

}  // namespace

Result<std::optional<Impersonation>> read_impersonation(const http::Headers& headers) {
  const auto count = std::ranges::count_if(
      headers.fields(), [](const auto& field) { return field.name.starts_with("impersonate-"); });
  if (count == 0) return std::nullopt;
  if (count > kMaxImpersonationHeaders) {
    return fail("more than {} impersonation headers", kMaxImpersonationHeaders);
  }
  Impersonation wish{.user = {.name = std::string(headers.get("impersonate-user")),
                              .uid = std::string(headers.get("impersonate-uid"))}};
  if (!wish.user.name.empty()) add_user(wish, headers.contains("impersonate-group"));
  for (const std::string_view group : headers.all("impersonate-group")) {
    wish.user.groups.emplace_back(group);
    wish.rights.push_back(right_to_be("groups", group));
  }
  constexpr std::string_view kExtra = "impersonate-extra-";
  for (const auto& [name, text] : headers.fields()) {
    if (name.starts_with(kExtra))
      add_extra(wish, std::string_view(name).substr(kExtra.size()), text);
  }
  if (!wish.user.uid.empty()) wish.rights.push_back(right_to_be("uids", wish.user.uid));
  if (wish.rights.empty()) return std::nullopt;
  if (wish.user.name.empty())
    return fail("requested groups, extras or a uid without impersonating a user");

  if (!wish.user.is_in("system:unauthenticated")) {
    const bool is_anonymous = wish.user.name == "system:anonymous";
    const char* standing = is_anonymous ? "system:unauthenticated" : "system:authenticated";
    if (!wish.user.is_in(standing)) wish.user.groups.emplace_back(standing);
  }
  return wish;
}

}  // namespace keelson::server
