#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"
#include "keelson/controller/plan.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

// The objects that generate rules make, and what their labels say. Any thread.
namespace keelson::policy::serve {

inline constexpr std::string_view kUidIndex = "uid";
// By the uid of a target's trigger, or by legacy_term() where Kyverno wrote only its name.
inline constexpr std::string_view kTriggerIndex = "trigger";

// For a resource that may hold triggers, sources or targets. It keeps each object's identity and
// the labels that say where it came from, or else every label.
CacheOptions origin_cache(const Resource& resource, bool with_all_labels = false);
std::string legacy_term(std::string_view kind, std::string_view ns, std::string_view name);

// The label "generate.kyverno.io/<name>", or "".
std::string_view origin_label(const Object& object, std::string_view name);
bool is_clone(const Object& target);
// Names a generate or mutate-existing rule in the cluster.
std::string rule_id(const Policy& policy, const Rule& rule);
// What the ids begin with of one type's rules in a namespace, or in cluster-wide policies.
std::string rule_id_prefix(RuleType type, std::string_view policy_ns);
// The rule_id() that an object's labels give, or "" when they do not prove it a rule's.
std::string owner_of(const Object& object);
// Without the three labels that name its rule.
Object released(const Object& target);

// What a rule says of its targets before any variable is substituted. A plain value.
struct TargetSpec {
  bool may_make(const Object& target) const;

  std::string api_version;
  std::string kind;
  std::string ns;
  // Empty for a cloneList.
  std::string name;
  std::optional<std::string> source_ns;
  // It has neither data nor a source, and only asks that the object exist.
  bool is_empty = false;
};

// None for a rule that tells only by running.
std::vector<TargetSpec> target_specs_of(const Rule& rule);

// A generated object, fit to be written. A plain value.
struct Target {
  static Result<Target> of(const Generated& generated, const ApiResources& api);

  Resource resource;
  Object object;
};

// The verb with which existing objects are changed. Kyverno's roles grant "update", and no "patch".
inline std::string_view edit_verb(const Settings& settings) {
  return settings.kyverno_compat ? "update" : "patch";
}
// Makes `current` as `desired` is, with that verb.
Plan& edit_object(Plan& plan, const Settings& settings, const Object& current,
                  const Object& desired);

// Whether the rule may change an object that has the name of a target. Kyverno's GeneratingPolicy
// changes only its own, and does so without `synchronize` too.
bool may_overwrite(const Policy& policy, const Rule& rule, const Settings& settings,
                   const Object& desired, const Object& present);
// Makes `present`, which is whole, as `desired` is.
void write_target(Plan& plan, const Policy& policy, const Settings& settings, const Object& desired,
                  const std::optional<Object>& present);
// Of the labels, the annotations and all but the status and the rest of the metadata.
std::string content_digest(const Object& object);

// The results of one rule. It fails when the cluster has yet to load something.
Result<std::vector<RuleResult>> run_rule(const Policy& policy, const Rule& rule,
                                         const Request& request, const PolicySet& policy_set,
                                         const Settings& settings, Cluster& cluster);
// The rule does not match, or its preconditions do not hold. An exception does not count.
bool is_mismatch(const std::vector<RuleResult>& results);

}  // namespace keelson::policy::serve
