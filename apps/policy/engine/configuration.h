#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "apps/policy/engine/policy.h"

namespace keelson::policy {

// Which rules the resource filters keep away from a request or an object.
enum class Filtered : std::uint8_t {
  no_rules,
  // Those that autogen derived, and those that match the kind only by a wildcard.
  implicit_rules,
  all_rules,
};

// Whether the rule is one of those, for a request about this resource.
bool is_among(Filtered filtered, const Policy& policy, const Rule& rule, const Resource& resource,
              std::string_view subresource = {});

// Kyverno's ConfigMap. It is shared as a constant: any thread.
struct Configuration {
  // An entry of `resourceFilters`: [kind,namespace,name]. Each part may hold wildcards.
  struct Filter {
    Interest kind;
    std::string ns;
    std::string name;
  };
  // Patterns for the people and programs that make requests.
  struct Requesters {
    bool matches(const Requester& requester) const;

    std::vector<std::string> usernames;
    std::vector<std::string> groups;
    std::vector<std::string> roles;
    std::vector<std::string> cluster_roles;
  };

  // What holds without a ConfigMap: the filters of Kyverno's chart, for implicit rules only.
  static Configuration defaults();
  // From the ConfigMap's `data`. A value that cannot be read counts as absent, and is named in
  // `problems`.
  static Configuration of(const Value& data);

  // `ns` is empty for a cluster-scoped object, a Namespace included.
  Filtered filtered(const Resource& resource, std::string_view subresource, std::string_view ns,
                    std::string_view name) const;
  // Whether no rule sees this requester's requests.
  bool excludes(const Requester& requester) const {
    return excluded.matches(requester) && !included.matches(requester);
  }
  // Whether a success gets an Event with this action, such as "Resource Mutated".
  bool tells_success(std::string_view action) const;

  // Null when there is no ConfigMap.
  Value data;
  std::vector<Filter> filters;
  Requesters excluded;
  // The entries that begin with "!". They win over every exclusion.
  Requesters included;
  std::string default_registry = "docker.io";
  // enableDefaultRegistryMutation: an image that names no registry is given the default one.
  bool adds_default_registry = true;
  bool success_events = false;
  // Empty for all.
  std::vector<std::string> success_event_actions;
  // For the webhooks that review resources. Each is null when it is not set.
  Value namespace_selector;
  Value object_selector;
  Value match_conditions;
  // For the webhook configurations.
  Value webhook_annotations;
  Value webhook_labels;
  // Each begins with its key.
  std::vector<std::string> problems;
};

}  // namespace keelson::policy
