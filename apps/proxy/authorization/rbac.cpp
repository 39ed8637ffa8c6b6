#include "apps/proxy/authorization/rbac.h"

#include <algorithm>

#include "keelson/value/json.h"

namespace keelson::proxy::authorization {
namespace {

constexpr std::string_view kSubjectIndex = "subject";

Resource rbac_resource(std::string plural, std::string kind, bool is_namespaced) {
  return {"rbac.authorization.k8s.io", "v1", std::move(plural), std::move(kind), is_namespaced};
}

std::string_view namespace_of(const Value& account, const Object& binding) {
  const std::string_view ns = account["namespace"].as_string();
  return ns.empty() ? binding.ns() : ns;
}

// `ns` is the binding's. It has no slash, so no two subjects have the same term.
std::string subject_term(std::string_view ns, std::string_view kind, std::string_view name) {
  return fmt::format("{}/{}/{}", ns, kind, name);
}

// Empty for a subject that is nobody.
std::string term_of(const Value& subject, const Object& binding) {
  const std::string_view kind = subject["kind"].as_string();
  const std::string_view name = subject["name"].as_string();
  if (kind != "ServiceAccount") return subject_term(binding.ns(), kind, name);
  const std::string_view ns = namespace_of(subject, binding);
  if (ns.empty()) return {};
  return subject_term(binding.ns(), "User", fmt::format("system:serviceaccount:{}:{}", ns, name));
}

std::vector<std::string> subject_terms(const Object& binding) {
  std::vector<std::string> terms;
  for (const Value& subject : binding["subjects"].items()) {
    terms.push_back(term_of(subject, binding));
  }
  return terms;
}

Source role_source(Resource resource) {
  return Source(
      {.resource = std::move(resource), .fields = {"rules"}, .summarize = [](const Object& role) {
         return Value::map({{"rules", role["rules"]}});
       }});
}

Source binding_source(Resource resource) {
  const auto summarize = [](const Object& binding) {
    return Value::map({{"roleRef", binding["roleRef"]}, {"subjects", binding["subjects"]}});
  };
  return Source({.resource = std::move(resource),
                 .fields = {"roleRef", "subjects"},
                 .summarize = summarize,
                 .indexes = {{std::string(kSubjectIndex), &subject_terms}}});
}

template <class Test>
bool has_wildcard_or(const Value& patterns, Test test) {
  return std::ranges::any_of(patterns.items(), [&](const Value& pattern) {
    return pattern.as_string() == "*" || test(pattern.as_string());
  });
}

bool is_listed(const Value& patterns, std::string_view wanted) {
  return has_wildcard_or(patterns, [&](std::string_view pattern) { return pattern == wanted; });
}

bool is_resource_listed(const Value& patterns, const Attributes& asked) {
  if (asked.subresource.empty()) return is_listed(patterns, asked.resource);
  return has_wildcard_or(patterns, [&](std::string_view pattern) {
    const std::size_t slash = pattern.find('/');
    const std::string_view parent = pattern.substr(0, slash);
    return slash != std::string_view::npos && (parent == "*" || parent == asked.resource) &&
           pattern.substr(slash + 1) == asked.subresource;
  });
}

bool rule_allows(const Value& rule, const Attributes& asked) {
  if (!is_listed(rule["verbs"], asked.verb)) return false;
  if (!asked.is_resource) {
    const std::string& path = asked.target.path;
    return has_wildcard_or(rule["nonResourceURLs"], [&](std::string_view pattern) {
      const std::string_view stem = pattern.substr(0, pattern.find_last_not_of('*') + 1);
      return pattern.ends_with('*') ? path.starts_with(stem) : path == pattern;
    });
  }
  // Among names, "*" is no wildcard.
  const std::span<const Value> names = rule["resourceNames"].items();
  return is_listed(rule["apiGroups"], asked.group) &&
         is_resource_listed(rule["resources"], asked) &&
         (names.empty() || std::ranges::count(names, asked.name, &Value::as_string) > 0);
}

// It names the binding's first subject that has one of the user's `terms`.
std::string reason_for(const Object& binding, const std::vector<std::string>& terms) {
  const Value& subject = *std::ranges::find_if(binding["subjects"].items(), [&](const Value& each) {
    return std::ranges::count(terms, term_of(each, binding)) > 0;
  });
  const auto qualified = [](std::string_view name, std::string_view ns) {
    return to_json(ns.empty() ? std::string(name) : fmt::format("{}/{}", name, ns));
  };
  const std::string_view kind = subject["kind"].as_string();
  return fmt::format("RBAC: allowed by {} {} of {} {} to {} {}",
                     binding.ns().empty() ? "ClusterRoleBinding" : "RoleBinding",
                     qualified(binding.name(), binding.ns()),
                     binding["roleRef"]["kind"].as_string(), to_json(binding["roleRef"]["name"]),
                     kind,
                     qualified(subject["name"].as_string(),
                               kind == "ServiceAccount" ? namespace_of(subject, binding) : ""));
}

}  // namespace

Rbac::Rbac()
    : cluster_roles_(role_source(rbac_resource("clusterroles", "ClusterRole", false))),
      cluster_role_bindings_(
          binding_source(rbac_resource("clusterrolebindings", "ClusterRoleBinding", false))),
      roles_(role_source(resources::roles())),
      role_bindings_(binding_source(resources::role_bindings())) {}

std::vector<const Source*> Rbac::sources() const {
  return {&cluster_roles_, &cluster_role_bindings_, &roles_, &role_bindings_};
}

std::optional<std::string> Rbac::allows(const UserInfo& user, const Attributes& asked) const {
  std::optional<std::string> reason = allowed_by(cluster_role_bindings_.objects(), "", user, asked);
  if (reason || asked.ns.empty() || asked.ns.contains('/')) return reason;
  return allowed_by(role_bindings_.objects(), asked.ns, user, asked);
}

std::optional<std::string> Rbac::allowed_by(const Snapshot& bindings, std::string_view ns,
                                            const UserInfo& user, const Attributes& asked) const {
  std::vector<std::string> terms = {subject_term(ns, "User", user.name)};
  for (const std::string& group : user.groups) terms.push_back(subject_term(ns, "Group", group));
  for (const std::string& term : terms) {
    const std::vector<Object> found = *bindings.find(kSubjectIndex, term);
    for (const Object& binding : found) {
      if (role_allows(binding, asked)) return reason_for(binding, terms);
    }
  }
  return std::nullopt;
}

bool Rbac::role_allows(const Object& binding, const Attributes& asked) const {
  const bool is_of_cluster = binding["roleRef"]["kind"].as_string() == "ClusterRole";
  const Snapshot roles = (is_of_cluster ? cluster_roles_ : roles_).objects();
  const Object* role =
      roles.get(Key(is_of_cluster ? "" : binding.ns(), binding["roleRef"]["name"].as_string()));
  return role != nullptr && std::ranges::any_of((*role)["rules"].items(), [&](const Value& rule) {
           return rule_allows(rule, asked);
         });
}

}  // namespace keelson::proxy::authorization
