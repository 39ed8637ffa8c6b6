#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "keelson/cache/cache.h"

#include "apps/policy/serve/background/checkpoint.h"
#include "apps/policy/serve/background/targets.h"
#include "apps/policy/serve/settings.h"

namespace keelson::policy::serve {

// What each rule that the checkpoint knows may make, by rule_id(). Nothing listed means anything.
using TargetSpecsByRule = std::map<std::string, std::vector<TargetSpec>>;

// A generate or mutate-existing rule, for the triggers of one resource. A plain value.
struct RuleBinding {
  // The key under which it runs for one trigger.
  Key key_for(const Key& trigger) const;
  // Whether the object can be its trigger at all.
  bool concerns(const Object& object, const Settings& settings) const;
  // Anyone can write labels, so they must name a rule that could have made the object.
  bool is_generated(const Object& object) const;
  // Nothing when the checkpoint has the object's last write as handled, or from before the rule.
  std::optional<Operation> unhandled_write(const Object& object) const;
  // The checkpoint has yet to hear that the object exists.
  bool is_new(const Object& object) const;

  std::string id;
  std::string rule_id;
  const Policy* policy = nullptr;
  const Rule* rule = nullptr;
  Resource trigger;
  // Otherwise only reviews run it, and its triggers are watched just to see them go.
  bool is_watched = false;
  // Changes with the policy.
  std::string revision;
  Progress since;
  Progress progress;
  std::shared_ptr<const TargetSpecsByRule> target_specs;
};

// What the controllers are to do. It is shared as a constant: any thread.
struct BackgroundRules {
  // All but `deleted_rules` and `caches`. `discovered` are resources that rules were seen to need.
  static BackgroundRules of(std::shared_ptr<const PolicySet> policy_set,
                            const Checkpoint& checkpoint, const std::set<Resource>& discovered,
                            const Settings& settings);

  // The binding of a key and the key of its trigger; nullptr when it has ended.
  std::pair<const RuleBinding*, Key> binding_of(const Key& key) const;
  // The binding whose trigger a target's labels name, or nullptr.
  const RuleBinding* binding_behind(const Object& target) const;
  bool is_synced(const Resource& resource) const;

  std::shared_ptr<const PolicySet> policy_set = std::make_shared<const PolicySet>();
  // By rule_id().
  std::map<std::string, const Rule*> rules;
  std::map<std::string, RuleBinding, std::less<>> bindings;
  // Rules that are certainly gone, and whose targets go with them.
  std::set<std::string> deleted_rules;
  // Of targets, and of whatever else rules read.
  std::set<Resource> targets;
  // Each with a text that changes when its policies do.
  std::map<Resource, std::string> scanned;
  std::map<Resource, Cache::State> caches;
};

}  // namespace keelson::policy::serve
