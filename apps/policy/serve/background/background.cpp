#include "apps/policy/serve/background/background.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/value/json.h"

#include "apps/policy/serve/background/generation.h"
#include "apps/policy/serve/background/mutations.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/rule_run.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kCheckpointPeriod = 5s;
constexpr std::string_view kCheckpointName = "keelson-policy-ledger";
// An apply with this version can create an object, and cannot change one.
constexpr std::string_view kNoObjectsVersion = "1";
// A target may turn up this long after its rule has gone: from a slow write, or in a stale cache.
constexpr Duration kDeletedRuleLifetime = 5min;
// How late a write may arrive that has failed, or that an earlier process sent.
constexpr Duration kCheckpointDoubt = 2min;
constexpr std::string_view kGenerate = "generate";
constexpr std::string_view kMutate = "mutate-existing";

std::string_view controller_of(const RuleBinding& binding) {
  return binding.rule->type() == RuleType::generate ? kGenerate : kMutate;
}

std::string controller_name(std::string_view prefix, const Resource& resource) {
  return fmt::format("{} {}/{}", prefix, resource.qualified_name(), resource.version);
}

enum class RuleRemoval : std::uint8_t { unsure, certain, harmless };

// Uninstalling a CRD deletes its policies, and a restored backup may bring them late. Neither
// means that anyone wants their targets gone.
Task<RuleRemoval> check_rule_removal(Client client, std::shared_ptr<const PolicySet> policy_set,
                                     Checkpoint::Record record) {
  const Result<Value> policy = co_await client.call({.target = record.policy_path});
  const Result<Object> definition =
      co_await client.get(resources::custom_resource_definitions(), Key("", record.definition));
  if (!definition) {
    co_return definition.error().code() == 404 ? RuleRemoval::harmless : RuleRemoval::unsure;
  }
  if (definition->is_deleting() || definition->uid() != record.definition_uid) {
    co_return RuleRemoval::harmless;
  }
  if (!policy) {
    // A path that is not served gives 404 too, but names no object.
    const bool is_gone =
        policy.error().code() == 404 && std::ranges::count(policy_set->kinds, record.definition_uid,
                                                           &PolicySet::Kind::definition) > 0;
    co_return is_gone ? RuleRemoval::certain : RuleRemoval::unsure;
  }
  const Object stored(*policy);
  const PolicySet::Entry* entry = policy_set->find(stored.uid());
  const bool is_known =
      entry != nullptr && entry->policy && has_same_content(entry->object, stored);
  co_return is_known ? RuleRemoval::certain : RuleRemoval::unsure;
}

}  // namespace

Background::Background(Client client, Runtime* runtime, PolicyCache* policy_cache, Globals globals,
                       Settings settings, bool is_dry_run)
    : client_(std::move(client)),
      runtime_(runtime),
      policy_cache_(policy_cache),
      is_dry_run_(is_dry_run),
      common_{.settings = std::move(settings),
              .background = Published<BackgroundRules>(),
              .globals = std::move(globals),
              .demands = demands_.sender()} {}

Task<> Background::start() {
  co_await load_checkpoint();
  // Their keys are a rule binding's, and no Namespace is one.
  const auto add = [&](std::string_view name, ControllerConfig its_config) {
    runtime_->add({.name = std::string(name),
                   .resource = resources::namespaces(),
                   .reconcile = reconciler_for(std::move(its_config)),
                   .wanted = [](const Object& /*ns*/) { return false; }});
  };
  add(kGenerate, config(&plan_generation, ControllerConfig::Follows::everything));
  add(kMutate, config(&plan_mutation, ControllerConfig::Follows::namespaces));
  adopt(co_await policy_cache_->next(nullptr));
  scope_.spawn(follow_policy_set());
  co_await confirm_deleted_rules();
  scope_.spawn(keep_checkpoint());
  scope_.spawn(take_demands());
}

Task<> Background::stop() {
  scope_.cancel();
  if (!policy_set_) co_return;
  record_progress();
  record_targets();
  co_await save_checkpoint();
}

Task<Result<>> Background::read_checkpoint() {
  const Result<Object> stored =
      co_await client_.get(resources::config_maps(), Key(common_.settings.ns, kCheckpointName));
  if (!stored && stored.error().code() != 404) co_return stored.error();
  const std::string_view text = stored ? stored->at({"data", "ledger.json"}).as_string() : "";
  saved_ = Checkpoint::from_value(parse_json(text).value_or(Value()));
  saved_version_ = stored ? stored->resource_version() : kNoObjectsVersion;
  co_return {};
}

Task<> Background::load_checkpoint() {
  while (true) {
    const Result<> read = co_await read_checkpoint();
    if (read) break;
    log::warning("cannot read the ledger, so nothing is generated or scanned yet",
                 {{"cause", read.error().message()}});
    co_await sleep_for(kCheckpointPeriod);
  }
  checkpoint_ = saved_;
  doubts_until_ = now() + kCheckpointDoubt;
}

// It is guarded, so that a write which arrives late cannot put an older checkpoint back.
Task<Result<>> Background::write_checkpoint() {
  const bool is_in_doubt = checkpoint_ == saved_ && now() < doubts_until_;
  if (saved_version_.empty() || is_in_doubt) KEELSON_CO_CHECK(co_await read_checkpoint());
  if (checkpoint_ == saved_) co_return {};
  Checkpoint saving = checkpoint_;
  const Object wanted =
      Object::make(resources::config_maps(), common_.settings.ns, kCheckpointName)
          .with({"metadata", "resourceVersion"}, std::exchange(saved_version_, {}))
          .with({"data", "ledger.json"}, to_json(saving.value()));
  KEELSON_CO_TRY(const Object written, co_await client_.apply(resources::config_maps(), wanted));
  saved_ = std::move(saving);
  saved_version_ = written.resource_version();
  co_return {};
}

Task<> Background::save_checkpoint() {
  if (is_dry_run_) co_return;
  if (const Result<> written = co_await write_checkpoint(); !written) {
    doubts_until_ = now() + kCheckpointDoubt;
    log::warning("cannot write the ledger", {{"cause", written.error().message()}});
  }
}

Task<> Background::follow_policy_set() {
  while (true) adopt(co_await policy_cache_->next(policy_set_));
}

// Apart from the above, so that a slow write never leaves the controllers with an old rule.
Task<> Background::keep_checkpoint() {
  while (true) {
    const std::shared_ptr<const PolicySet> policy_set = policy_set_;
    record_progress();
    arrange();
    co_await confirm_deleted_rules();
    record_targets();
    co_await save_checkpoint();
    if (policy_set == policy_set_) co_await adopted_.wait_until(now() + kCheckpointPeriod);
  }
}

Task<> Background::take_demands() {
  while (true) {
    if (discovered_.insert(co_await demands_.receive()).second) arrange();
  }
}

void Background::adopt(std::shared_ptr<const PolicySet> policy_set) {
  policy_set_ = std::move(policy_set);
  checkpoint_.follow(*policy_set_, runtime_->time());
  deleted_rules_.clear();
  arrange();
  adopted_.notify();
}

Task<> Background::confirm_deleted_rules() {
  const std::shared_ptr<const BackgroundRules> background = common_.background.latest();
  const Checkpoint known = checkpoint_;
  for (const auto& [id, record] : known.rules) {
    const PolicySet::Entry* entry = policy_set_->find(record.policy_uid);
    const bool is_broken = entry != nullptr && !entry->policy;
    if (background->rules.contains(id) || deleted_rules_.contains(id) || is_broken) continue;
    const RuleRemoval removal = co_await check_rule_removal(client_, policy_set_, record);
    if (policy_set_ != background->policy_set) co_return;
    if (removal == RuleRemoval::certain) {
      deleted_rules_.insert(id);
      deleted_at_.try_emplace(id, now());
    }
    if (removal == RuleRemoval::harmless) checkpoint_.rules.erase(id);
  }
  if (deleted_rules_ != background->deleted_rules) arrange();
}

void Background::record_progress() {
  const std::shared_ptr<const BackgroundRules> background = common_.background.latest();
  for (const auto& [id, binding] : background->bindings) {
    const auto record = checkpoint_.rules.find(binding.rule_id);
    if (!binding.is_watched || !background->is_synced(binding.trigger) ||
        record == checkpoint_.rules.end()) {
      continue;
    }
    std::vector<std::pair<Object, Value>> triggers;
    for (const Object& trigger :
         runtime_->cache(binding.trigger)->snapshot().list(binding.policy->ns)) {
      if (!binding.concerns(trigger, common_.settings)) continue;
      triggers.emplace_back(
          trigger, runtime_->remembered(controller_of(binding), binding.key_for(trigger.key())));
    }
    record->second.progress[binding.trigger.qualified_name()] = progress_of(binding, triggers);
  }
}

// Notes where targets are, and forgets the rules whose last target has gone.
void Background::record_targets() {
  const std::shared_ptr<const BackgroundRules> background = common_.background.latest();
  std::erase_if(deleted_at_, [&](const auto& deleted) {
    return background->rules.contains(deleted.first) || !checkpoint_.rules.contains(deleted.first);
  });
  std::set<std::string> owners;
  bool knows_all = true;
  for (const Resource& resource : background->targets) {
    const Cache& cache = *runtime_->cache(resource);
    bool may_hold_any = cache.state() == Cache::State::loading;
    knows_all &= !may_hold_any;
    const Snapshot snapshot = cache.snapshot();
    for (const auto& [key, object] : snapshot.objects()) {
      const std::string owner = owner_of(object);
      may_hold_any |= checkpoint_.rules.contains(owner);
      if (deleted_rules_.contains(owner) && !is_clone(object)) owners.insert(owner);
    }
    if (may_hold_any || !checkpoint_.rules.empty()) {
      checkpoint_.targets.insert(resource);
    } else {
      checkpoint_.targets.erase(resource);
    }
  }
  if (checkpoint_.rules.empty()) checkpoint_.targets.clear();
  if (checkpoint_.rules.empty() && background->scanned.empty()) discovered_.clear();
  if (!knows_all) return;
  for (const std::string& id : background->deleted_rules) {
    if (!deleted_rules_.contains(id) || owners.contains(id) ||
        now() < deleted_at_[id] + kDeletedRuleLifetime)
      continue;
    deleted_rules_.erase(id);
    checkpoint_.rules.erase(id);
  }
}

void Background::arrange() {
  const std::shared_ptr<const BackgroundRules> before = common_.background.latest();
  BackgroundRules background =
      BackgroundRules::of(policy_set_, checkpoint_, discovered_, common_.settings);
  background.deleted_rules = deleted_rules_;
  // A rule may come and go while the checkpoint is being written.
  if (!background.rules.empty())
    checkpoint_.targets.insert(background.targets.begin(), background.targets.end());
  adjust_watches(background);
  common_.background.publish(background);
  add_controllers(background);
  wake(*before, background);
}

void Background::adjust_watches(BackgroundRules& background) {
  std::set<Resource> needed = background.targets;
  needed.insert(resources::namespaces());
  for (const auto& [id, binding] : background.bindings) needed.insert(binding.trigger);
  for (const auto& [resource, revision] : background.scanned) needed.insert(resource);
  std::erase_if(started_, [&](const Resource& resource) {
    if (!needed.contains(resource)) runtime_->unwatch(resource);
    return !needed.contains(resource);
  });
  for (const Resource& resource : needed) {
    if (runtime_->cache(resource) == nullptr) {
      runtime_->watch(slim_cache(resource));
      started_.insert(resource);
    }
    background.caches.emplace(resource, runtime_->cache(resource)->state());
  }
}

void Background::note_state(const Resource& resource) {
  const std::shared_ptr<const BackgroundRules> background = common_.background.latest();
  const auto known = background->caches.find(resource);
  const Cache::State state = runtime_->cache(resource)->state();
  if (known == background->caches.end() || known->second == state) return;
  BackgroundRules next = *background;
  next.caches[resource] = state;
  common_.background.publish(std::move(next));
}

ControllerConfig Background::config(Result<Plan> (*decide)(const Key&, ReconcileContext&),
                                    ControllerConfig::Follows follows) const {
  ControllerConfig made = common_;
  made.decide = decide;
  made.follows = follows;
  return made;
}

void Background::add_once(std::string_view prefix, const Resource& resource,
                          ControllerConfig config, Controller controller) {
  controller.name = controller_name(prefix, resource);
  if (!controllers_.insert(controller.name).second) return;
  controller.resource = config.resource = resource;
  controller.reconcile = reconciler_for(std::move(config));
  runtime_->add(std::move(controller));
}

void Background::add_controllers(const BackgroundRules& background) {
  for (const auto& [resource, state] : background.caches) {
    if (!heard_.insert(resource).second) continue;
    runtime_->listen(resource, [this, heard = resource](std::span<const Change> /*changes*/) {
      note_state(heard);
    });
    ControllerConfig watching = common_;
    watching.resource = resource;
    const auto generating = [](const Change& change, View& view, const ControllerConfig& kept) {
      return binding_keys(change, view, kept, RuleType::generate);
    };
    const auto mutating = [](const Change& change, View& view, const ControllerConfig& kept) {
      return binding_keys(change, view, kept, RuleType::mutate_existing);
    };
    runtime_->add_trigger(kGenerate, {resource, {generating, watching}});
    runtime_->add_trigger(kMutate, {resource, {mutating, watching}});
  }
  for (const Resource& resource : background.targets) {
    add_once("sweep", resource, config(&plan_sweep, ControllerConfig::Follows::namespaces),
             {.wanted = [](const Object& object) { return !owner_of(object).empty(); }});
  }
  for (const bool namespaced : {false, true}) {
    const Resource report = report_resource(namespaced);
    if (!common_.settings.reports || policy_set_->catalog->find("", "PolicyReport") == nullptr)
      break;
    if (runtime_->cache(report) == nullptr) runtime_->watch(report_cache(report));
    add_once("prune", report, config(&plan_pruning, ControllerConfig::Follows::namespaces),
             {.quiet = true});
  }
  for (const auto& [resource, revision] : background.scanned) {
    add_once("scan", resource, config(&plan_scan, ControllerConfig::Follows::config_maps_too),
             {.concurrency = 4, .batch_period = 1s, .quiet = true});
  }
}

void Background::wake(const BackgroundRules& before, const BackgroundRules& after) {
  const bool is_new_policy_set = before.policy_set != after.policy_set;
  for (const auto& [id, binding] : after.bindings) {
    const auto old = before.bindings.find(id);
    if (old != before.bindings.end() && old->second.revision == binding.revision &&
        before.policy_set->exceptions_revision == after.policy_set->exceptions_revision) {
      continue;
    }
    for (const Object& trigger :
         runtime_->cache(binding.trigger)->snapshot().list(binding.policy->ns)) {
      if (binding.concerns(trigger, common_.settings)) {
        runtime_->enqueue(controller_of(binding), binding.key_for(trigger.key()));
      }
    }
  }
  for (const Resource& resource : after.targets) {
    if (is_new_policy_set || before.deleted_rules != after.deleted_rules ||
        !before.targets.contains(resource)) {
      wake_all("sweep", resource);
    }
  }
  for (const auto& [resource, revision] : after.scanned) {
    const auto old = before.scanned.find(resource);
    if (old == before.scanned.end() || old->second != revision) wake_all("scan", resource);
  }
  if (!is_new_policy_set) return;
  for (const bool namespaced : {false, true}) wake_all("prune", report_resource(namespaced));
}

void Background::wake_all(std::string_view prefix, const Resource& resource) {
  const std::string name = controller_name(prefix, resource);
  if (!controllers_.contains(name)) return;
  const Snapshot snapshot = runtime_->cache(resource)->snapshot();
  for (const auto& [key, object] : snapshot.objects()) {
    if (prefix != "sweep" || !owner_of(object).empty()) runtime_->enqueue(name, key);
  }
}

}  // namespace keelson::policy::serve
