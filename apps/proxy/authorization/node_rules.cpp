#include "apps/proxy/authorization/node_rules.h"

#include <algorithm>
#include <array>

#include "keelson/api/selector.h"

namespace keelson::proxy::authorization {
namespace {

// Which objects a rule is for.
enum class Objects : std::uint8_t {
  // Where it matters, the NodeRestriction admission plugin narrows this down in the server.
  all,
  named_as_node,
  related_to_node,
  selected_by_node,
};

struct NodeRule {
  std::string_view group;
  std::string_view resource;
  std::string_view subresource;
  // With a space between them.
  std::string_view verbs;
  Objects objects = Objects::all;
  // When set, the rule is only for this namespace.
  std::string_view ns = {};
};

constexpr std::string_view kRead = "get list watch";
constexpr std::string_view kChange = "update patch";
constexpr std::string_view kManage = "get update patch delete";

constexpr auto kNodeRules = std::to_array<NodeRule>({
    {"", "configmaps", "", kRead, Objects::related_to_node},
    {"", "endpoints", "", "get"},
    {"", "events", "", "create update patch"},
    {"", "nodes", "", kRead, Objects::named_as_node},
    {"", "nodes", "", "create update patch"},
    {"", "nodes", "status", kChange},
    {"", "persistentvolumeclaims", "", "get", Objects::related_to_node},
    {"", "persistentvolumeclaims", "status", kChange, Objects::related_to_node},
    {"", "persistentvolumes", "", "get", Objects::related_to_node},
    {"", "pods", "", "list watch", Objects::selected_by_node},
    {"", "pods", "", kRead, Objects::related_to_node},
    {"", "pods", "", "create delete"},
    {"", "pods", "eviction", "create"},
    {"", "pods", "status", kChange},
    {"", "secrets", "", kRead, Objects::related_to_node},
    {"", "serviceaccounts", "token", "create", Objects::related_to_node},
    {"", "services", "", kRead},
    {"authentication.k8s.io", "tokenreviews", "", "create"},
    {"authorization.k8s.io", "localsubjectaccessreviews", "", "create"},
    {"authorization.k8s.io", "subjectaccessreviews", "", "create"},
    {"certificates.k8s.io", "certificatesigningrequests", "", "create get list watch"},
    {"coordination.k8s.io", "leases", "", "create", Objects::all, "kube-node-lease"},
    {"coordination.k8s.io", "leases", "", kManage, Objects::named_as_node, "kube-node-lease"},
    {"node.k8s.io", "runtimeclasses", "", kRead},
    {"resource.k8s.io", "resourceclaims", "", "get", Objects::related_to_node},
    {"resource.k8s.io", "resourceslices", "", "create"},
    {"resource.k8s.io", "resourceslices", "", kManage, Objects::related_to_node},
    {"resource.k8s.io", "resourceslices", "", "list watch deletecollection",
     Objects::selected_by_node},
    {"storage.k8s.io", "csidrivers", "", kRead},
    {"storage.k8s.io", "csinodes", "", "create"},
    {"storage.k8s.io", "csinodes", "", kManage, Objects::named_as_node},
    {"storage.k8s.io", "volumeattachments", "", "get", Objects::related_to_node},
});

bool has_word(std::string_view words, std::string_view wanted) {
  for (std::size_t space = 0; space != std::string_view::npos; words.remove_prefix(space + 1)) {
    space = words.find(' ');
    if (words.substr(0, space) == wanted) return true;
  }
  return false;
}

bool selects_node(const Attributes& asked, std::string_view node) {
  const Result<FieldSelector> fields = FieldSelector::parse(asked.selector("fieldSelector"));
  return fields && std::ranges::any_of(fields->requirements(), [&](const auto& requirement) {
           return requirement.field == "spec.nodeName" && requirement.equal &&
                  requirement.value == node;
         });
}

}  // namespace

bool node_authorizer_allows(const NodeGraph& graph, const UserInfo& user, const Attributes& asked) {
  constexpr std::string_view kPrefix = "system:node:";
  if (!asked.is_resource || !user.name.starts_with(kPrefix) || user.name == kPrefix ||
      !user.is_in("system:nodes")) {
    return false;
  }
  const std::string_view node = std::string_view(user.name).substr(kPrefix.size());
  return std::ranges::any_of(kNodeRules, [&](const NodeRule& rule) {
    if (rule.resource != asked.resource || rule.group != asked.group ||
        rule.subresource != asked.subresource || !has_word(rule.verbs, asked.verb) ||
        (!rule.ns.empty() && rule.ns != asked.ns)) {
      return false;
    }
    if (rule.objects == Objects::named_as_node) return asked.name == node;
    if (rule.objects == Objects::related_to_node) return graph.relates(node, asked);
    return rule.objects == Objects::all || selects_node(asked, node);
  });
}

}  // namespace keelson::proxy::authorization
