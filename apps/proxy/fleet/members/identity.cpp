#include "apps/proxy/fleet/members/identity.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

namespace keelson::proxy::fleet {
namespace {

// An API server gives this group to whomever one impersonates.
constexpr std::string_view kSignedIn = "system:authenticated";

bool may_cross(std::string_view name, std::span<const std::string> system_names) {
  return !trim(name).starts_with("system:") ||
         std::ranges::any_of(system_names, [&](std::string_view pattern) {
           return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                         : name == pattern;
         });
}

}  // namespace

Result<UserInfo> identity_in_member(const UserInfo& user,
                                    std::span<const std::string> system_names) {
  if (!may_cross(user.name, system_names)) {
    return fail("{} counts in the home cluster only, unless --member-system-names has it",
                quote(user.name));
  }
  UserInfo identity{.name = user.name};
  for (const std::string& group : user.groups) {
    if (group != kSignedIn && may_cross(group, system_names)) identity.groups.push_back(group);
  }
  identity.groups.emplace_back(kSignedIn);
  for (const Member& extra : user.extra.members()) {
    // These extras describe the home cluster's credentials, Pods and Nodes, so they mean nothing in
    // a member. Other extras are kept, since they may narrow the user's rights.
    if (extra.name().starts_with("authentication.kubernetes.io/")) continue;
    identity.extra = identity.extra.with(extra.name(), extra.value);
  }
  return identity;
}

std::vector<Attributes> rights_to_impersonate(const UserInfo& user) {
  std::vector<Attributes> rights;
  const auto add = [&](std::string resource, std::string_view name) -> Attributes& {
    return rights.emplace_back(Attributes{.verb = "impersonate",
                                          .is_resource = true,
                                          .resource = std::move(resource),
                                          .name = std::string(name)});
  };
  const std::vector<std::string_view> parts = split(user.name, ':');
  if (user.name.starts_with("system:serviceaccount:") && parts.size() == 4 &&
      is_dns_label(parts[2]) && is_dns_subdomain(parts[3])) {
    add("serviceaccounts", parts[3]).ns = parts[2];
  } else {
    add("users", user.name);
  }
  for (const std::string& group : user.groups) {
    if (group != kSignedIn) add("groups", group);
  }
  for (const Member& extra : user.extra.members()) {
    for (const Value& text : extra.value.items()) {
      Attributes& right = add("userextras", text.as_string());
      right.group = "authentication.k8s.io";
      right.subresource = extra.name();
    }
  }
  return rights;
}

}  // namespace keelson::proxy::fleet
