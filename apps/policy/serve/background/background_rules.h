#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "keelson/cache/cache.h"

#include "apps/policy/serve/background/checkpoint.h"
#include "apps/policy/serve/background/targets.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// What each rule that the checkpoint knows may make, by rule_id(). An empty list means anything.
using TargetSpecsByRule = std::map<std::string, std::vector<TargetSpec>>;

// Where a policy is stored, or was. A plain value.
struct PolicyRef {
  Resource resource;
  Key key;
};

// A generate or mutate-existing rule, for the triggers of one resource. A plain value.
struct RuleBinding {
  // The key under which it runs for one trigger.
  Key key_for(const Key& trigger) const;
  // Whether the object can be its trigger at all.
  bool concerns(const Object& object, const Settings& settings) const;
  // False when its name or namespace alone keep the rule from matching, which no write changes.
  bool may_ever_match(const Object& object) const;
  // The same by its labels too, where the cache has them.
  bool may_match_now(const Object& object) const;
  // Anyone can write labels, so they must name a rule that could have made the object.
  bool is_generated(const Object& object) const;
  // Nothing when the checkpoint has the object's last write as handled, or from before the rule.
  std::optional<Operation> unhandled_write(const Object& object) const;
  // Whether the object was created after the checkpoint was last brought up to date.
  bool is_new(const Object& object) const;

  std::string id;
  std::string rule_id;
  PolicyRef stored_as;
  const PolicySet* policy_set = nullptr;
  const Policy* policy = nullptr;
  const Rule* rule = nullptr;
  Resource trigger;
  // Whether the watch of its triggers runs it. Otherwise reviews do, and the watch only shows when
  // a trigger is deleted.
  bool is_watched = false;
  // Changes with the policy.
  std::string revision;
  Progress since;
  Progress progress;
  std::shared_ptr<const TargetSpecsByRule> target_specs;
  // The cache of its triggers keeps their labels.
  bool sees_labels = false;
};

// The parts of BackgroundRules for View::read() are a binding's id, scan_part(), and this one. It
// changes with anything by which targets and reports are cleaned up.
inline constexpr std::string_view kCleanUpPart = "clean-up";
inline std::string scan_part(const Resource& resource) {
  return "scan/" + resource.qualified_name();
}
// One of those two, for an object in a namespace. It changes with cluster-wide policies and with
// that namespace's own, and not with another's.
inline std::string in_namespace(std::string_view part, std::string_view ns) {
  return ns.empty() ? std::string(part) : fmt::format("{}:{}", ns, part);
}

// Changes when the exception is edited. Those of several are added up.
std::size_t exception_revision(const Exception& exception);

// What the controllers are to do. It is shared as a constant: any thread.
struct BackgroundRules {
  // `discovered` are resources that rules were seen to need.
  static BackgroundRules of(std::shared_ptr<const PolicySet> policy_set,
                            const Checkpoint& checkpoint,
                            std::map<std::string, PolicyRef> deleted_rules,
                            const std::set<Resource>& discovered, Settings settings);

  std::size_t revision_of(std::string_view part) const;
  // The same, but that it does not change with exceptions.
  std::size_t policy_revision_of(std::string_view part) const;
  // Whether any policy scans the resource in that namespace.
  bool scans(const Resource& resource, std::string_view ns) const {
    return policy_revision_of(in_namespace(scan_part(resource), ns)) != 0;
  }
  // As owner_of(). It also knows Kyverno's targets of a NamespacedGeneratingPolicy, whose labels do
  // not give the policy's namespace.
  std::string rule_behind(const Object& target) const;
  // Whether a target is one of a deleted rule, and is to be deleted too.
  bool goes_with_its_rule(const Object& target) const;
  // The binding of a key and the key of its trigger; nullptr when it has ended.
  std::pair<const RuleBinding*, Key> binding_of(const Key& key) const;
  // The binding whose trigger a target's labels name, or nullptr.
  const RuleBinding* binding_behind(const Object& target) const;

  // While it is not loaded, as after a restore, the controllers do nothing.
  std::shared_ptr<const PolicySet> policy_set = std::make_shared<const PolicySet>();
  Settings settings;
  // By rule_id().
  std::map<std::string, const Rule*> rules;
  std::map<std::string, RuleBinding, std::less<>> bindings;
  // Rules that are certainly gone, and whose targets go with them.
  std::map<std::string, PolicyRef> deleted_rules;
  // Of targets, and of whatever else rules read.
  std::set<Resource> targets;
  // Those whose caches keep every label, since rules choose among their objects by labels.
  std::set<Resource> labelled;
  std::set<Resource> scanned;
  bool has_reports = false;
  // By result_id(), the rules that reports may have, and whether scans give their results.
  std::unordered_map<std::size_t, bool> reported;
  // By part.
  std::map<std::string, std::size_t, std::less<>> revisions;
  // What exceptions add to those. Under "NAMESPACE:scan" are the ones that can reach only into
  // certain namespaces.
  std::map<std::string, std::size_t, std::less<>> exception_revisions;
  // Of Kyverno's ConfigMap, whose filters can change what any rule matches.
  std::size_t configuration_revision = 0;
};

}  // namespace keelson::policy::serve
