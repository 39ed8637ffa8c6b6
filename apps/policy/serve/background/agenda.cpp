#include "apps/policy/serve/background/agenda.h"

#include <algorithm>

namespace keelson::policy::serve {
namespace {

bool is_report(const Resource& resource) { return resource.group == report_resource(true).group; }

bool covers_writes(const Interest& interest) {
  return interest.operations.empty() || lists(interest, Operation::create) ||
         lists(interest, Operation::update);
}

void add_errands(Agenda& agenda, const Rulebook::Entry& entry, const Rule& rule,
                 const Ledger& ledger) {
  const std::string name = rule_id(*entry.policy, rule);
  const auto record = ledger.rules.find(name);
  if (record == ledger.rules.end()) return;
  agenda.rules.emplace(name, &rule);
  for (const Interest& interest : rule.traits().interests) {
    const bool is_watched = is_seen_by_watch(rule, interest);
    if (!covers_writes(interest) || (!is_watched && !rule.traits().synchronizes)) continue;
    for (const Resource& trigger : agenda.book->catalog->watchable(interest)) {
      if (is_report(trigger)) continue;
      const auto progress = record->second.progress.find(trigger.qualified_name());
      const std::string id = name + "/" + trigger.qualified_name();
      agenda.errands.try_emplace(
          id, Errand{.id = id,
                     .rule_id = name,
                     .policy = entry.policy.get(),
                     .rule = &rule,
                     .trigger = trigger,
                     .is_watched = is_watched,
                     .revision = std::string(entry.object.resource_version()),
                     .since = record->second.since,
                     .progress = progress != record->second.progress.end() ? progress->second
                                                                           : record->second.since});
    }
  }
  for (const Recipe& recipe : recipes_of(rule)) {
    const Resource* target = agenda.book->catalog->find(recipe.api_version, recipe.kind);
    if (target != nullptr && !is_report(*target)) agenda.targets.insert(*target);
  }
}

void add_scans(Agenda& agenda, const Rulebook::Entry& entry, const Rule& rule) {
  for (const Interest& interest : rule.traits().interests) {
    for (const Resource& resource : agenda.book->catalog->watchable(interest)) {
      if (is_report(resource)) continue;
      // An object has one report, so it is scanned in one version.
      const auto known = std::ranges::find_if(agenda.scanned, [&](const auto& scan) {
        return scan.first.plural == resource.plural && scan.first.group == resource.group;
      });
      std::string& revision =
          known != agenda.scanned.end() ? known->second : agenda.scanned[resource];
      revision = std::to_string(std::hash<std::string>{}(
          fmt::format("{} {} {}", revision, entry.object.resource_version(),
                      agenda.book->exceptions_revision)));
    }
  }
}

}  // namespace

Key Errand::key_for(const Key& trigger_key) const {
  return {trigger_key.ns(), fmt::format("{}/{}", id, trigger_key.name())};
}

bool Errand::concerns(const Object& object, const Settings& settings) const {
  const bool is_namespace = trigger.kind == "Namespace" && trigger.group.empty();
  const std::string_view ns = is_namespace ? object.name() : object.ns();
  if (!is_watched || object.is_deleting() || (!ns.empty() && settings.is_exempt(ns))) return false;
  if (!policy->ns.empty() && policy->ns != object.ns()) return false;
  return rule->type() != RuleType::generate || !rule->traits().skips_background_requests ||
         !is_generated(object);
}

bool Errand::is_generated(const Object& object) const {
  const auto maker = makers->find(owner_of(object));
  return maker != makers->end() &&
         (maker->second.empty() || std::ranges::any_of(maker->second, [&](const Recipe& recipe) {
            return recipe.may_make(object);
          }));
}

std::optional<Operation> Errand::unhandled_write(const Object& object) const {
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

bool Errand::is_new(const Object& object) const {
  return birth_of(object) >= progress.second && !progress.young.contains(short_uid(object));
}

Agenda Agenda::of(std::shared_ptr<const Rulebook> book, const Ledger& ledger,
                  const std::set<Resource>& discovered, const Settings& settings) {
  Agenda agenda{.book = std::move(book), .targets = discovered};
  const Resource report = report_resource(true);
  const bool scans =
      settings.reports && agenda.book->catalog->find(report.api_version(), report.kind) != nullptr;
  for (const Rulebook::Entry& entry : agenda.book->entries) {
    if (!entry.policy) continue;
    for (const auto& rule : entry.policy->rules) {
      if (acts_later(*rule)) add_errands(agenda, entry, *rule, ledger);
      if (scans && is_scanned(*entry.policy, *rule)) add_scans(agenda, entry, *rule);
    }
  }
  agenda.targets.insert(ledger.targets.begin(), ledger.targets.end());
  const auto makers = std::make_shared<Makers>();
  for (const auto& [id, rule] : agenda.rules) makers->emplace(id, recipes_of(*rule));
  for (const auto& [id, record] : ledger.rules) makers->try_emplace(id);
  for (auto& [id, errand] : agenda.errands) errand.makers = makers;
  return agenda;
}

std::pair<const Errand*, Key> Agenda::errand_of(const Key& key) const {
  const std::size_t slash = key.name().rfind('/');
  const auto found = errands.find(key.name().substr(0, slash));
  return {found != errands.end() ? &found->second : nullptr,
          Key(key.ns(), key.name().substr(slash + 1))};
}

const Errand* Agenda::errand_behind(const Object& target) const {
  const std::string owner = owner_of(target);
  for (auto at = errands.lower_bound(owner);
       !owner.empty() && at != errands.end() && at->first.starts_with(owner); ++at) {
    const Errand& errand = at->second;
    if (errand.rule_id == owner && errand.trigger.kind == origin_label(target, "trigger-kind") &&
        errand.trigger.group == origin_label(target, "trigger-group")) {
      return &errand;
    }
  }
  return nullptr;
}

bool Agenda::is_synced(const Resource& resource) const {
  const auto found = caches.find(resource);
  return found != caches.end() && found->second == Cache::State::synced;
}

}  // namespace keelson::policy::serve
