#include "apps/policy/serve/background/controllers.h"

#include <algorithm>

#include "apps/policy/serve/background/generation.h"
#include "apps/policy/serve/background/mutations.h"
#include "apps/policy/serve/background/report_contents.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/state/policy_cache.h"

namespace keelson::policy::serve {
namespace {

using Follows = ControllerConfig::Follows;

std::set<Resource> resources_of_rules(const BackgroundRules& background) {
  std::set<Resource> all = background.targets;
  all.insert(resources::namespaces());
  for (const auto& [id, binding] : background.bindings) all.insert(binding.trigger);
  return all;
}

// The keys that a new or changed object brings into being.
template <RuleType kType>
std::vector<Key> keys_for_object(const Change& change, View& view,
                                 const Published<BackgroundRules>& published) {
  std::vector<Key> keys;
  if (!change.after) return keys;
  const Object& object = *change.after;
  const std::shared_ptr<const BackgroundRules> background = published.latest();
  const auto add_keys = [&](std::string_view policy_ns) {
    const std::string prefix = rule_id_prefix(kType, policy_ns);
    for (auto at = background->bindings.lower_bound(prefix);
         at != background->bindings.end() && at->first.starts_with(prefix); ++at) {
      const RuleBinding& binding = at->second;
      if (binding.trigger.kind == object.kind() && binding.may_ever_match(object) &&
          binding.trigger.api_version() == object.api_version() &&
          binding.concerns(object, background->settings)) {
        keys.push_back(binding.key_for(object.key()));
      }
    }
  };
  add_keys("");
  if (!object.ns().empty()) add_keys(object.ns());
  // A target shows that its trigger has to be kept in step, even if that is older than the rule.
  const RuleBinding* binding =
      kType == RuleType::generate ? background->binding_behind(object) : nullptr;
  if (binding == nullptr || !binding->is_watched ||
      view.state(binding->trigger) != Cache::State::synced)
    return keys;
  for (const Object& trigger :
       view.find(binding->trigger, kUidIndex, origin_label(object, "trigger-uid"))) {
    keys.push_back(binding->key_for(trigger.key()));
  }
  if (const std::string_view name = origin_label(object, "trigger-name"); !name.empty()) {
    keys.push_back(binding->key_for(
        Key(binding->trigger.namespaced ? origin_label(object, "trigger-namespace") : "", name)));
  }
  return keys;
}

// The keys of new and changed rules. A cache that is still loading names its own when it has.
template <RuleType kType>
std::vector<Key> keys_for_rules(const BackgroundRules* before, const BackgroundRules& after,
                                View& view) {
  std::vector<Key> keys;
  for (const auto& [id, binding] : after.bindings) {
    const bool is_unchanged = before != nullptr && before->revision_of(id) == after.revision_of(id);
    if (binding.rule->type() != kType || is_unchanged ||
        view.state(binding.trigger) != Cache::State::synced)
      continue;
    for (const Object& trigger : view.list(binding.trigger, binding.policy->ns)) {
      if (!binding.may_ever_match(trigger)) continue;
      if (binding.concerns(trigger, after.settings)) keys.push_back(binding.key_for(trigger.key()));
    }
  }
  // The rules of one trigger run together, so that their results share one write of its report.
  std::ranges::stable_sort(keys, {}, [](const Key& key) {
    return std::pair(key.ns(), key.name().substr(key.name().rfind('/')));
  });
  return keys;
}

// A report is a key only while it needs pruning, so that the others cost no memory and no runs.
bool is_to_be_pruned(const Object& report, const Published<BackgroundRules>& published) {
  return needs_pruning(report, *published.latest());
}

// The reports that a change of the rules leaves with results to drop.
template <bool kNamespaced>
std::vector<Key> keys_to_prune(const BackgroundRules* before, const BackgroundRules& after,
                               View& view) {
  const bool is_unchanged = before != nullptr && before->reported == after.reported &&
                            before->scanned == after.scanned &&
                            before->policy_set->awaits_kubernetes_policies ==
                                after.policy_set->awaits_kubernetes_policies;
  std::vector<Key> keys;
  if (is_unchanged || !after.has_reports) return keys;
  for (const Object& report : view.list(report_resource(kNamespaced, after.settings.openreports))) {
    if (needs_pruning(report, after)) keys.push_back(report.key());
  }
  return keys;
}

// Its keys are RuleBinding::key_for() of a trigger, and so belong to no resource.
template <RuleType kType>
Controller rule_controller(ControllerConfig config, const BackgroundRules& background) {
  config.decide = kType == RuleType::generate ? &plan_generation : &plan_mutation;
  config.follows = kType == RuleType::generate ? Follows::everything : Follows::namespaces;
  config.part_of = [](const Key& key, const Resource& /*none*/) {
    return std::string(key.name().substr(0, key.name().rfind('/')));
  };
  Controller controller{.name = std::string(controller_of(kType)),
                        .reconcile = reconciler_for(config),
                        .input_triggers = {{config.background, &keys_for_rules<kType>}}};
  for (const Resource& resource : resources_of_rules(background)) {
    controller.caches.push_back(origin_cache(resource, background.labelled.contains(resource)));
    controller.triggers.push_back({resource, {&keys_for_object<kType>, config.background}});
  }
  return controller;
}

}  // namespace

std::vector<Controller> background_controllers(const ControllerConfig& common) {
  const std::shared_ptr<const BackgroundRules> background = common.background.latest();
  std::vector<Controller> all = {rule_controller<RuleType::generate>(common, *background),
                                 rule_controller<RuleType::mutate_existing>(common, *background)};
  ControllerConfig config = common;
  const auto add = [&](std::string_view job, const Resource& resource, Controller controller) {
    controller.name = controller_name(job, resource);
    controller.resource = resource;
    controller.reconcile = reconciler_for(config);
    all.push_back(std::move(controller));
  };

  config.part_of = [](const Key& key, const Resource& /*resource*/) {
    return in_namespace(kCleanUpPart, key.ns());
  };
  config.decide = &plan_sweep;
  for (const Resource& resource : background->targets) {
    add("sweep", resource,
        {.wanted = [](const Object& object) { return !owner_of(object).empty(); },
         .caches = {origin_cache(resource)}});
  }
  if (!background->has_reports) return all;
  config.decide = &plan_pruning;
  for (const bool namespaced : {false, true}) {
    const Resource report = report_resource(namespaced, background->settings.openreports);
    add("prune", report,
        {.wanted = {&is_to_be_pruned, config.background},
         .quiet = true,
         .caches = {report_cache(report)},
         .input_triggers = {
             {config.background, namespaced ? &keys_to_prune<true> : &keys_to_prune<false>}}});
  }
  config.part_of = [](const Key& key, const Resource& resource) {
    return in_namespace(scan_part(resource), key.ns());
  };
  config.decide = &plan_scan;
  config.follows = Follows::config_maps_too;
  for (const Resource& resource : background->scanned) {
    add("scan", resource, {.batch_period = 1s, .quiet = true, .caches = {origin_cache(resource)}});
  }
  return all;
}

bool need_the_same_controllers(const BackgroundRules& left, const BackgroundRules& right) {
  return left.policy_set->is_loaded == right.policy_set->is_loaded &&
         left.has_reports == right.has_reports && left.targets == right.targets &&
         left.labelled == right.labelled && left.scanned == right.scanned &&
         resources_of_rules(left) == resources_of_rules(right);
}

}  // namespace keelson::policy::serve
