#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"
#include "keelson/controller/plan.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/state/policy_set.h"

// The objects that generate rules make, and what their labels say. Any thread.
namespace keelson::policy::serve {

inline constexpr std::string_view kUidIndex = "uid";
// By the uid of a target's trigger, or by legacy_term() where Kyverno wrote only its name.
inline constexpr std::string_view kTriggerIndex = "trigger";

// For a resource that may hold triggers, sources or targets. It keeps each object's identity and
// the labels that say where it came from.
CacheOptions origin_cache(const Resource& resource);
std::string legacy_term(std::string_view kind, std::string_view ns, std::string_view name);

// The label "generate.kyverno.io/<name>", or "".
std::string_view origin_label(const Object& object, std::string_view name);
bool is_clone(const Object& target);
// Names a generate or mutate-existing rule in the cluster.
std::string rule_id(const Policy& policy, const Rule& rule);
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
};

// None for a rule that tells only by running.
std::vector<TargetSpec> target_specs_of(const Rule& rule);

// A generated object, fit to be written. A plain value.
struct Target {
  static Result<Target> of(const Generated& generated, const ApiResources& api);

  Resource resource;
  Object object;
};

// Makes `present`, which is whole, as `desired` is.
void write_target(Plan& plan, const Policy& policy, const Object& desired,
                  const std::optional<Object>& present);

// The results of one rule. It fails when the cluster has yet to load something.
Result<std::vector<RuleResult>> run_rule(const Policy& policy, const Rule& rule,
                                         const Request& request, const PolicySet& policy_set,
                                         Cluster& cluster);
// The rule does not match, or its preconditions do not hold. An exception does not count.
bool is_mismatch(const std::vector<RuleResult>& results);

}  // namespace keelson::policy::serve
