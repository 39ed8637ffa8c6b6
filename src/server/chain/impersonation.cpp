#include "src/server/chain/impersonation.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

#include "src/server/chain/certificate_user.h"

namespace keelson::server {
namespace {

using Check = ImpersonationMode::Check;

// Each header costs a SubjectAccessReview, so their number is bounded.
constexpr std::ptrdiff_t kMaxImpersonationHeaders = 512;
// From this many groups or extras on, a constrained mode first asks for the right to all of them.
constexpr std::size_t kWildcardFrom = 4;

struct ServiceAccountName {
  std::string_view ns;
  std::string_view name;
};

std::optional<ServiceAccountName> service_account_in(std::string_view user) {
  const std::vector<std::string_view> parts = split(user, ':');
  if (parts.size() != 4 || parts[0] != "system" || parts[1] != "serviceaccount" ||
      !is_dns_label(parts[2]) || !is_dns_subdomain(parts[3])) {
    return std::nullopt;
  }
  return ServiceAccountName{.ns = parts[2], .name = parts[3]};
}

// Empty unless the user is a Node.
std::string_view node_in(std::string_view user) {
  constexpr std::string_view kPrefix = "system:node:";
  if (!user.starts_with(kPrefix)) return {};
  user.remove_prefix(kPrefix.size());
  return is_dns_subdomain(user) ? user : std::string_view();
}

Attributes right_to_be(const ImpersonationMode& mode, std::string_view resource,
                       std::string_view name, std::string_view subresource = {}) {
  const bool is_core = mode.constraint.empty() && resource != "uids" && resource != "userextras";
  return {.verb = mode.constraint.empty() ? "impersonate" : mode.constraint,
          .is_resource = true,
          .group = is_core ? "" : "authentication.k8s.io",
          .version = is_core ? "" : "v1",
          .resource = std::string(resource),
          .subresource = std::string(subresource),
          .name = std::string(name),
          .is_name_in_path = true};
}

void add_name_check(ImpersonationMode& mode) {
  UserInfo& user = mode.user;
  if (const auto account = service_account_in(user.name)) {
    mode.checks.push_back({right_to_be(mode, "serviceaccounts", account->name)});
    mode.checks.back().right.ns = account->ns;
    if (!user.groups.empty()) return;
    user.groups = {"system:serviceaccounts", fmt::format("system:serviceaccounts:{}", account->ns)};
  } else if (!mode.constraint.empty() && !node_in(user.name).empty()) {
    const bool is_own = mode.constraint == "impersonate:associated-node";
    mode.checks.push_back({right_to_be(mode, "nodes", is_own ? "*" : node_in(user.name))});
    user.groups = {"system:nodes"};
  } else {
    mode.checks.push_back({right_to_be(mode, "users", user.name)});
  }
}

void add_group_checks(ImpersonationMode& mode, const UserInfo& wanted) {
  if (!mode.constraint.empty()) {
    if (wanted.is_in("")) {
      mode.checks.push_back(
          {right_to_be(mode, "groups", ""), "impersonating the empty string group is not allowed"});
    }
    if (wanted.is_in("system:masters")) {
      mode.checks.push_back({right_to_be(mode, "groups", "system:masters"),
                             "impersonating the system:masters group is not allowed"});
    }
    if (wanted.groups.size() >= kWildcardFrom) {
      mode.checks.push_back(
          {.right = right_to_be(mode, "groups", "*"), .covers = wanted.groups.size()});
    }
  }
  for (const std::string& group : wanted.groups)
    mode.checks.push_back({right_to_be(mode, "groups", group)});
}

// A constrained mode takes only keys such as "example.com/scope", in lower case.
bool is_well_formed_extra(const Member& extra) {
  const std::string_view key = extra.name();
  const std::size_t slash = key.find('/');
  constexpr std::string_view kInPath = "abcdefghijklmnopqrstuvwxyz0123456789/-._~%!$&'()*+,;=:";
  return slash != std::string_view::npos && slash + 1 < key.size() &&
         is_dns_subdomain(key.substr(0, slash)) &&
         key.find_first_not_of(kInPath, slash) == std::string_view::npos &&
         std::ranges::count(extra.value.items(), Value("")) == 0;
}

void add_extra_checks(ImpersonationMode& mode, const UserInfo& wanted) {
  std::vector<Check> each;
  for (const Member& extra : wanted.extra.members()) {
    if (!mode.constraint.empty() && !is_well_formed_extra(extra)) {
      mode.checks.push_back(
          {right_to_be(mode, "userextras", ""),
           fmt::format(
               "the extra {} needs a lower-case key that begins with a domain, and no empty value",
               quote(extra.name()))});
    }
    for (const Value& text : extra.value.items()) {
      each.push_back({right_to_be(mode, "userextras", text.as_string(), extra.name())});
    }
  }
  if (!mode.constraint.empty() && each.size() >= kWildcardFrom) {
    mode.checks.push_back(
        {.right = right_to_be(mode, "userextras", "*", "*"), .covers = each.size()});
  }
  mode.checks.insert(mode.checks.end(), each.begin(), each.end());
}

// `name` is that of a constrained mode, or empty.
ImpersonationMode mode_named(std::string_view name, UserInfo caller, const UserInfo& wanted,
                             const Attributes& asked) {
  ImpersonationMode mode{.caller = std::move(caller), .user = wanted};
  if (!name.empty()) {
    mode.constraint = fmt::format("impersonate:{}", name);
    mode.checks.push_back({asked});
    mode.checks.back().right.verb = fmt::format("impersonate-on:{}:{}", name, asked.verb);
  }
  add_name_check(mode);
  add_group_checks(mode, wanted);
  add_extra_checks(mode, wanted);
  if (!wanted.uid.empty()) mode.checks.push_back({right_to_be(mode, "uids", wanted.uid)});
  if (!mode.user.is_in("system:unauthenticated")) {
    const bool is_anonymous = wanted.name == "system:anonymous";
    const char* standing = is_anonymous ? "system:unauthenticated" : "system:authenticated";
    if (!mode.user.is_in(standing)) mode.user.groups.emplace_back(standing);
  }
  return mode;
}

bool runs_on(const UserInfo& caller, std::string_view node) {
  const Value& names = caller.extra["authentication.kubernetes.io/node-name"];
  return service_account_in(caller.name) && names.size() == 1 &&
         names.items()[0].as_string() == node;
}

// Authorizers see only the keys of such a caller's extras, so one answer holds on every Node.
UserInfo on_any_node(UserInfo caller) {
  std::vector<Value> keys;
  for (const Member& extra : caller.extra.members()) keys.emplace_back(extra.name());
  caller.extra = Value::map(
      {{"authentication.kubernetes.io/associated-node-keys", Value::array(std::move(keys))}});
  return caller;
}

bool has_only_name(const UserInfo& user) {
  return user.uid.empty() && user.groups.empty() && user.extra.size() == 0;
}

}  // namespace

Result<std::optional<UserInfo>> read_impersonation(const http::Headers& headers) {
  std::ptrdiff_t count = 0;
  for (const auto& [name, text] : headers.fields()) {
    if (!name.starts_with("impersonate-")) continue;
    ++count;
    // It could not be forwarded as it is, and without the space it would name someone else.
    if (trim(text).size() != text.size()) {
      return Error(fmt::format("the header {} begins or ends with a space", name), "BadRequest");
    }
  }
  if (count == 0) return std::nullopt;
  if (count > kMaxImpersonationHeaders) {
    return fail("more than {} impersonation headers", kMaxImpersonationHeaders);
  }
  UserInfo wanted{.name = std::string(headers.get("impersonate-user")),
                  .uid = std::string(headers.get("impersonate-uid"))};
  for (const std::string_view group : headers.all("impersonate-group"))
    wanted.groups.emplace_back(group);
  add_extras(wanted, "impersonate-extra-", headers);
  if (!wanted.name.empty()) return wanted;
  if (has_only_name(wanted)) return std::nullopt;
  return fail("requested groups, extras or a uid without impersonating a user");
}

std::vector<ImpersonationMode> impersonation_modes(const UserInfo& caller, const UserInfo& wanted,
                                                   const Attributes& asked, bool with_constrained) {
  std::vector<ImpersonationMode> modes;
  if (with_constrained) {
    const std::string_view node = node_in(wanted.name);
    if (node.empty() && !service_account_in(wanted.name)) {
      modes.push_back(mode_named("user-info", caller, wanted, asked));
    } else if (has_only_name(wanted)) {
      if (!node.empty() && runs_on(caller, node)) {
        modes.push_back(mode_named("associated-node", on_any_node(caller), wanted, asked));
      }
      modes.push_back(
          mode_named(node.empty() ? "serviceaccount" : "arbitrary-node", caller, wanted, asked));
    }
  }
  modes.push_back(mode_named("", caller, wanted, asked));
  return modes;
}

}  // namespace keelson::server
