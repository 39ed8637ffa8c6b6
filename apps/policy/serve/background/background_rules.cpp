#include "apps/policy/serve/background/background_rules.h"

#include <algorithm>

#include "keelson/value/json.h"

#include "apps/policy/engine/generated.h"
#include "apps/policy/serve/background/report_contents.h"

namespace keelson::policy::serve {
namespace {

bool covers_writes(const Interest& interest) {
  return interest.operations.empty() || lists(interest, Operation::create) ||
         lists(interest, Operation::update);
}

void add_to_revision(BackgroundRules& background, const std::string& part, std::string_view text) {
  std::size_t& revision = background.revisions[part];
  revision = std::hash<std::string>{}(
      fmt::format("{} {} {}", revision, text, background.configuration_revision));
}

// The exception_revision() of the exceptions that name a policy.
struct ExceptionSums {
  std::size_t all = 0;
  // Of those that count in scans.
  std::size_t scanned = 0;
  // Of those among them that are not limited to certain namespaces.
  std::size_t scanned_everywhere = 0;
};

// Gives them by the policy's name, and adds the revisions of namespaces to `background`.
std::map<std::string, ExceptionSums> add_exceptions(BackgroundRules& background) {
  std::map<std::string, ExceptionSums> by_policy;
  for (const auto& exception : background.policy_set->exceptions) {
    const std::size_t revision = exception_revision(*exception);
    const bool is_in_scans = exception->source().at({"spec", "background"}).as_bool(true);
    for (const Exception::Reach& reach : exception->reach()) {
      ExceptionSums& sums = by_policy[reach.policy];
      sums.all += revision;
      if (!is_in_scans) continue;
      sums.scanned += revision;
      (reach.ns.empty() ? sums.scanned_everywhere
                        : background.exception_revisions[in_namespace("scan", reach.ns)]) +=
          revision;
    }
  }
  return by_policy;
}

std::size_t revision_in(const std::map<std::string, std::size_t, std::less<>>& revisions,
                        std::string_view part) {
  const auto found = revisions.find(part);
  const std::size_t own = found != revisions.end() ? found->second : 0;
  const std::size_t colon = part.find(':');
  return colon < part.find('/') ? own + revision_in(revisions, part.substr(colon + 1)) : own;
}

bool has_selector(const Value& part) {
  return mentions(part, {}, {"matchLabels", "matchExpressions"});
}

void add_bindings(BackgroundRules& background, const PolicySet::Entry& entry, const Rule& rule,
                  const Checkpoint& checkpoint, const ExceptionSums& exceptions) {
  const std::string name = rule_id(*entry.policy, rule);
  const auto record = checkpoint.rules.find(name);
  const PolicySet::Kind* kind = background.policy_set->kind_of(entry.object);
  if (record == checkpoint.rules.end() || kind == nullptr) return;
  background.rules.emplace(name, &rule);
  const Value& source = rule.traits().source;
  const bool selects_triggers =
      has_selector(source["match"]) || has_selector(source["matchConstraints"]["objectSelector"]);
  for (const Interest& interest : rule.traits().interests) {
    const bool is_watched = is_seen_by_watch(rule, interest);
    if (!covers_writes(interest) || (!is_watched && !rule.traits().synchronizes)) continue;
    for (const Resource& trigger : watchable(*background.policy_set->api, interest)) {
      if (is_report(trigger)) continue;
      const auto progress = record->second.progress.find(trigger.qualified_name());
      const std::string id = name + "/" + trigger.qualified_name();
      add_to_revision(background, id, entry.object.resource_version());
      if (exceptions.all != 0) background.exception_revisions[id] = exceptions.all;
      add_to_revision(background, in_namespace(kCleanUpPart, entry.policy->ns), id);
      if (selects_triggers && is_watched) background.labelled.insert(trigger);
      background.bindings.try_emplace(
          id,
          RuleBinding{.id = id,
                      .rule_id = name,
                      .stored_as = {kind->resource, entry.object.key()},
                      .policy_set = background.policy_set.get(),
                      .policy = entry.policy.get(),
                      .rule = &rule,
                      .trigger = trigger,
                      .is_watched = is_watched,
                      .revision = std::string(entry.object.resource_version()),
                      .since = record->second.since,
                      .progress = progress != record->second.progress.end() ? progress->second
                                                                            : record->second.since,
                      .sees_labels = selects_triggers && is_watched});
    }
  }
  for (const TargetSpec& spec : target_specs_of(rule)) {
    const Resource* target = background.policy_set->api->find(spec.api_version, spec.kind);
    if (target == nullptr || is_report(*target)) continue;
    background.targets.insert(*target);
    if (spec.name.empty()) background.labelled.insert(*target);
  }
}

void add_reports(BackgroundRules& background, const PolicySet::Entry& entry, const Rule& rule,
                 const ExceptionSums& exceptions) {
  if (!background.has_reports || !is_reported(background.settings, *entry.policy, rule)) return;
  const bool scans = is_scanned(*entry.policy, rule);
  background.reported[result_id(*entry.policy, rule)] |= scans;
  if (!scans) return;
  for (const Interest& interest : rule.traits().interests) {
    for (const Resource& resource : watchable(*background.policy_set->api, interest)) {
      if (is_report(resource)) continue;
      // An object has one report, so it is scanned in one version.
      const auto is_the_same = [&](const Resource& other) {
        return other.plural == resource.plural && other.group == resource.group;
      };
      if (std::ranges::none_of(background.scanned, is_the_same))
        background.scanned.insert(resource);
      const std::string part = in_namespace(scan_part(resource), entry.policy->ns);
      add_to_revision(background, part, entry.object.resource_version());
      // An exception for a namespace covers the Namespace too, whose key is not in it.
      const std::size_t excepted =
          resource.namespaced ? exceptions.scanned_everywhere : exceptions.scanned;
      if (excepted != 0) background.exception_revisions[part] += excepted;
    }
  }
}

}  // namespace

std::size_t exception_revision(const Exception& exception) {
  const Value& metadata = exception.source()["metadata"];
  return std::hash<std::string>{}(
      fmt::format("{} {}", metadata["uid"].as_string(), metadata["resourceVersion"].as_string()));
}

Key RuleBinding::key_for(const Key& trigger_key) const {
  return {trigger_key.ns(), fmt::format("{}/{}", id, trigger_key.name())};
}

bool RuleBinding::concerns(const Object& object, const Settings& settings) const {
  const bool is_namespace = trigger.kind == "Namespace" && trigger.group.empty();
  const std::string_view ns = is_namespace ? object.name() : object.ns();
  if (!is_watched || object.is_deleting() || (!ns.empty() && settings.is_exempt(ns))) return false;
  if (!policy->ns.empty() && policy->ns != object.ns()) return false;
  if (policy_set->filters_out(*policy, *rule, trigger, object.key())) return false;
  return rule->type() != RuleType::generate || !rule->traits().skips_background_requests ||
         !is_generated(object);
}

bool RuleBinding::may_ever_match(const Object& object) const {
  return rule->may_match({.resource = trigger, .ns = object.ns(), .name = object.name()});
}

bool RuleBinding::may_match_now(const Object& object) const {
  return rule->may_match({.resource = trigger,
                          .ns = object.ns(),
                          .name = object.name(),
                          .labels = sees_labels ? &object.labels() : nullptr});
}

bool RuleBinding::is_generated(const Object& object) const {
  const auto specs = target_specs->find(owner_of(object));
  return specs != target_specs->end() &&
         (specs->second.empty() || std::ranges::any_of(specs->second, [&](const TargetSpec& spec) {
            return spec.may_make(object);
          }));
}

std::optional<Operation> RuleBinding::unhandled_write(const Object& object) const {
  if (!policy->admission) return std::nullopt;
  if (const auto waiting = progress.pending.find(object.key().text());
      waiting != progress.pending.end() && waiting->second) {
    return Operation::create;
  }
  if (version_of(object) <= progress.version && !progress.pending.contains(object.key().text())) {
    return std::nullopt;
  }
  return is_new(object) ? Operation::create : Operation::update;
}

bool RuleBinding::is_new(const Object& object) const {
  return creation_second(object) >= progress.second && !progress.recent.contains(short_uid(object));
}

BackgroundRules BackgroundRules::of(std::shared_ptr<const PolicySet> policy_set,
                                    const Checkpoint& checkpoint,
                                    std::map<std::string, PolicyRef> deleted_rules,
                                    const std::set<Resource>& discovered, Settings settings) {
  BackgroundRules background{.policy_set = std::move(policy_set),
                             .settings = std::move(settings),
                             .deleted_rules = std::move(deleted_rules),
                             .targets = discovered};
  background.has_reports = serve::has_reports(background.settings, *background.policy_set->api);
  background.configuration_revision =
      std::hash<std::string>{}(to_json(background.policy_set->configuration->data));
  std::map<std::string, ExceptionSums> exceptions = add_exceptions(background);
  for (const PolicySet::Entry& entry : background.policy_set->entries) {
    add_to_revision(background, in_namespace(kCleanUpPart, entry.object.ns()),
                    entry.object.resource_version());
    if (!entry.policy) continue;
    const ExceptionSums& own = exceptions[entry.policy->name];
    for (const auto& rule : entry.policy->rules) {
      if (acts_later(*rule)) add_bindings(background, entry, *rule, checkpoint, own);
      add_reports(background, entry, *rule, own);
    }
  }
  for (const PolicySet::Entry& entry : background.policy_set->kubernetes_policies) {
    add_to_revision(background, std::string(kCleanUpPart), entry.object.resource_version());
    if (!entry.policy) continue;
    add_reports(background, entry, *entry.policy->rules.front(), exceptions[entry.policy->name]);
  }
  background.targets.insert(checkpoint.targets.begin(), checkpoint.targets.end());
  const auto target_specs = std::make_shared<TargetSpecsByRule>();
  for (const auto& [id, rule] : background.rules) target_specs->emplace(id, target_specs_of(*rule));
  for (const auto& [id, record] : checkpoint.rules) target_specs->try_emplace(id);
  for (auto& [id, binding] : background.bindings) binding.target_specs = target_specs;
  for (const auto& [id, policy] : background.deleted_rules) {
    add_to_revision(background, in_namespace(kCleanUpPart, policy.key.ns()), id);
  }
  add_to_revision(background, std::string(kCleanUpPart),
                  fmt::format("{} {}", background.scanned.size(),
                              background.policy_set->awaits_kubernetes_policies));
  // Which resources a CEL expression lists is known only once it has run.
  const bool lists_in_cel = std::ranges::any_of(background.rules, [](const auto& rule) {
    return rule.second->type() == RuleType::generate &&
           mentions(rule.second->traits().source, {"resource.List", "resource.list"});
  });
  if (lists_in_cel)
    background.labelled.insert(background.targets.begin(), background.targets.end());
  return background;
}

std::size_t BackgroundRules::revision_of(std::string_view part) const {
  return policy_revision_of(part) + revision_in(exception_revisions, part) +
         revision_in(exception_revisions, part.substr(0, part.find('/')));
}

std::size_t BackgroundRules::policy_revision_of(std::string_view part) const {
  return revision_in(revisions, part);
}

bool BackgroundRules::goes_with_its_rule(const Object& target) const {
  const auto deleted = deleted_rules.find(owner_of(target));
  return deleted != deleted_rules.end() &&
         (!is_clone(target) ||
          (settings.kyverno_compat && deleted->second.resource.group == "kyverno.io"));
}

std::string BackgroundRules::rule_behind(const Object& target) const {
  std::string owner = owner_of(target);
  if (owner.empty() || rules.contains(owner) ||
      target.label(fmt::format("{}policy-namespace", kGenerateLabelPrefix))) {
    return owner;
  }
  const std::string local =
      fmt::format("generate/{}/{}/", target.ns(), origin_label(target, "policy-name"));
  return rules.contains(local) ? local : owner;
}

std::pair<const RuleBinding*, Key> BackgroundRules::binding_of(const Key& key) const {
  const std::size_t slash = key.name().rfind('/');
  const auto found = bindings.find(key.name().substr(0, slash));
  return {found != bindings.end() ? &found->second : nullptr,
          Key(key.ns(), key.name().substr(slash + 1))};
}

const RuleBinding* BackgroundRules::binding_behind(const Object& target) const {
  const std::string owner = rule_behind(target);
  for (auto at = bindings.lower_bound(owner);
       !owner.empty() && at != bindings.end() && at->first.starts_with(owner); ++at) {
    const RuleBinding& binding = at->second;
    if (binding.rule_id == owner && binding.trigger.kind == origin_label(target, "trigger-kind") &&
        binding.trigger.group == origin_label(target, "trigger-group")) {
      return &binding;
    }
  }
  return nullptr;
}

}  // namespace keelson::policy::serve
