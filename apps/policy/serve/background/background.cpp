#include "apps/policy/serve/background/background.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/value/json.h"

#include "apps/policy/serve/background/generation.h"
#include "apps/policy/serve/background/mutations.h"
#include "apps/policy/serve/background/reports.h"
#include "apps/policy/serve/background/targets.h"
#include "apps/policy/serve/background/turn.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kLedgerPeriod = 5s;
constexpr std::string_view kLedgerName = "keelson-policy-ledger";
// An apply with this version can create an object, and cannot change one.
constexpr std::string_view kNoObjectsVersion = "1";
// A target may turn up this long after its rule has gone: from a slow write, or in a stale cache.
constexpr Duration kDoomLasts = 5min;
// How late a write may arrive that has failed, or that an earlier process sent.
constexpr Duration kLedgerDoubt = 2min;
constexpr std::string_view kGenerate = "generate";
constexpr std::string_view kMutate = "mutate-existing";

std::string_view controller_of(const Errand& errand) {
  return errand.rule->type() == RuleType::generate ? kGenerate : kMutate;
}

std::string controller_name(std::string_view prefix, const Resource& resource) {
  return fmt::format("{} {}/{}", prefix, resource.qualified_name(), resource.version);
}

enum class Departure : std::uint8_t { unsure, certain, harmless };

// Uninstalling a CRD deletes its policies, and a restored backup may bring them late. Neither
// means that anyone wants their targets gone.
Task<Departure> judge_departure(Client client, std::shared_ptr<const Rulebook> book,
                                Ledger::Record record) {
  const Result<Value> policy = co_await client.call({.target = record.policy_path});
  const Result<Object> definition =
      co_await client.get(resources::custom_resource_definitions(), Key("", record.definition));
  if (!definition) {
    co_return definition.error().code() == 404 ? Departure::harmless : Departure::unsure;
  }
  if (definition->is_deleting() || definition->uid() != record.definition_uid) {
    co_return Departure::harmless;
  }
  if (!policy) {
    // A path that is not served gives 404 too, but names no object.
    const bool is_gone =
        policy.error().code() == 404 &&
        std::ranges::count(book->kinds, record.definition_uid, &Rulebook::Kind::definition) > 0;
    co_return is_gone ? Departure::certain : Departure::unsure;
  }
  const Object stored(*policy);
  const Rulebook::Entry* entry = book->find(stored.uid());
  const bool is_known =
      entry != nullptr && entry->policy && has_same_content(entry->object, stored);
  co_return is_known ? Departure::certain : Departure::unsure;
}

}  // namespace

Background::Background(Client client, Runtime* runtime, Keeper* keeper, Globals globals,
                       Settings settings, bool is_dry_run)
    : client_(std::move(client)),
      runtime_(runtime),
      keeper_(keeper),
      is_dry_run_(is_dry_run),
      common_{.settings = std::move(settings),
              .agenda = Published<Agenda>(),
              .globals = std::move(globals),
              .demands = demands_.sender()} {}

Task<> Background::start() {
  co_await load_ledger();
  // Their keys are an errand's, and no Namespace is one.
  const auto add = [&](std::string_view name, Duty its_duty) {
    runtime_->add({.name = std::string(name),
                   .resource = resources::namespaces(),
                   .reconcile = reconciler_for(std::move(its_duty)),
                   .wanted = [](const Object& /*ns*/) { return false; }});
  };
  add(kGenerate, duty(&plan_generation, Duty::Follows::everything));
  add(kMutate, duty(&plan_mutation, Duty::Follows::namespaces));
  adopt(co_await keeper_->next(nullptr));
  scope_.spawn(follow_rulebook());
  co_await confirm_departures();
  scope_.spawn(keep_ledger());
  scope_.spawn(take_demands());
}

Task<> Background::stop() {
  scope_.cancel();
  if (!book_) co_return;
  record_progress();
  record_targets();
  co_await save_ledger();
}

Task<Result<>> Background::read_ledger() {
  const Result<Object> stored =
      co_await client_.get(resources::config_maps(), Key(common_.settings.ns, kLedgerName));
  if (!stored && stored.error().code() != 404) co_return stored.error();
  const std::string_view text = stored ? stored->at({"data", "ledger.json"}).as_string() : "";
  saved_ = Ledger::from_value(parse_json(text).value_or(Value()));
  saved_version_ = stored ? stored->resource_version() : kNoObjectsVersion;
  co_return {};
}

Task<> Background::load_ledger() {
  while (true) {
    const Result<> read = co_await read_ledger();
    if (read) break;
    log::warning("cannot read the ledger, so nothing is generated or scanned yet",
                 {{"cause", read.error().message()}});
    co_await sleep_for(kLedgerPeriod);
  }
  ledger_ = saved_;
  doubts_until_ = now() + kLedgerDoubt;
}

// It is guarded, so that a write which arrives late cannot put an older ledger back.
Task<Result<>> Background::write_ledger() {
  const bool is_in_doubt = ledger_ == saved_ && now() < doubts_until_;
  if (saved_version_.empty() || is_in_doubt) KEELSON_CO_CHECK(co_await read_ledger());
  if (ledger_ == saved_) co_return {};
  Ledger saving = ledger_;
  const Object wanted =
      Object::make(resources::config_maps(), common_.settings.ns, kLedgerName)
          .with({"metadata", "resourceVersion"}, std::exchange(saved_version_, {}))
          .with({"data", "ledger.json"}, to_json(saving.value()));
  KEELSON_CO_TRY(const Object written, co_await client_.apply(resources::config_maps(), wanted));
  saved_ = std::move(saving);
  saved_version_ = written.resource_version();
  co_return {};
}

Task<> Background::save_ledger() {
  if (is_dry_run_) co_return;
  if (const Result<> written = co_await write_ledger(); !written) {
    doubts_until_ = now() + kLedgerDoubt;
    log::warning("cannot write the ledger", {{"cause", written.error().message()}});
  }
}

Task<> Background::follow_rulebook() {
  while (true) adopt(co_await keeper_->next(book_));
}

// Apart from the above, so that a slow write never leaves the controllers with an old rule.
Task<> Background::keep_ledger() {
  while (true) {
    const std::shared_ptr<const Rulebook> book = book_;
    record_progress();
    arrange();
    co_await confirm_departures();
    record_targets();
    co_await save_ledger();
    if (book == book_) co_await adopted_.wait_until(now() + kLedgerPeriod);
  }
}

Task<> Background::take_demands() {
  while (true) {
    if (discovered_.insert(co_await demands_.receive()).second) arrange();
  }
}

void Background::adopt(std::shared_ptr<const Rulebook> book) {
  book_ = std::move(book);
  ledger_.follow(*book_, runtime_->time());
  doomed_.clear();
  arrange();
  adopted_.notify();
}

Task<> Background::confirm_departures() {
  const std::shared_ptr<const Agenda> agenda = common_.agenda.latest();
  const Ledger known = ledger_;
  for (const auto& [id, record] : known.rules) {
    const Rulebook::Entry* entry = book_->find(record.policy_uid);
    const bool is_broken = entry != nullptr && !entry->policy;
    if (agenda->rules.contains(id) || doomed_.contains(id) || is_broken) continue;
    const Departure departure = co_await judge_departure(client_, book_, record);
    if (book_ != agenda->book) co_return;
    if (departure == Departure::certain) {
      doomed_.insert(id);
      doomed_at_.try_emplace(id, now());
    }
    if (departure == Departure::harmless) ledger_.rules.erase(id);
  }
  if (doomed_ != agenda->doomed) arrange();
}

void Background::record_progress() {
  const std::shared_ptr<const Agenda> agenda = common_.agenda.latest();
  for (const auto& [id, errand] : agenda->errands) {
    const auto record = ledger_.rules.find(errand.rule_id);
    if (!errand.is_watched || !agenda->is_synced(errand.trigger) || record == ledger_.rules.end()) {
      continue;
    }
    std::vector<std::pair<Object, Value>> triggers;
    for (const Object& trigger :
         runtime_->cache(errand.trigger)->snapshot().list(errand.policy->ns)) {
      if (!errand.concerns(trigger, common_.settings)) continue;
      triggers.emplace_back(
          trigger, runtime_->remembered(controller_of(errand), errand.key_for(trigger.key())));
    }
    record->second.progress[errand.trigger.qualified_name()] = progress_of(errand, triggers);
  }
}

// Notes where targets are, and forgets the rules whose last target has gone.
void Background::record_targets() {
  const std::shared_ptr<const Agenda> agenda = common_.agenda.latest();
  std::erase_if(doomed_at_, [&](const auto& doom) {
    return agenda->rules.contains(doom.first) || !ledger_.rules.contains(doom.first);
  });
  std::set<std::string> owners;
  bool knows_all = true;
  for (const Resource& resource : agenda->targets) {
    const Cache& cache = *runtime_->cache(resource);
    bool may_hold_any = cache.state() == Cache::State::loading;
    knows_all &= !may_hold_any;
    const Snapshot snapshot = cache.snapshot();
    for (const auto& [key, object] : snapshot.objects()) {
      const std::string owner = owner_of(object);
      may_hold_any |= ledger_.rules.contains(owner);
      if (doomed_.contains(owner) && !is_clone(object)) owners.insert(owner);
    }
    if (may_hold_any || !ledger_.rules.empty()) {
      ledger_.targets.insert(resource);
    } else {
      ledger_.targets.erase(resource);
    }
  }
  if (ledger_.rules.empty()) ledger_.targets.clear();
  if (ledger_.rules.empty() && agenda->scanned.empty()) discovered_.clear();
  if (!knows_all) return;
  for (const std::string& id : agenda->doomed) {
    if (!doomed_.contains(id) || owners.contains(id) || now() < doomed_at_[id] + kDoomLasts)
      continue;
    doomed_.erase(id);
    ledger_.rules.erase(id);
  }
}

void Background::arrange() {
  const std::shared_ptr<const Agenda> before = common_.agenda.latest();
  Agenda agenda = Agenda::of(book_, ledger_, discovered_, common_.settings);
  agenda.doomed = doomed_;
  // A rule may come and go while the ledger is being written.
  if (!agenda.rules.empty()) ledger_.targets.insert(agenda.targets.begin(), agenda.targets.end());
  adjust_watches(agenda);
  common_.agenda.publish(agenda);
  add_controllers(agenda);
  wake(*before, agenda);
}

void Background::adjust_watches(Agenda& agenda) {
  std::set<Resource> needed = agenda.targets;
  needed.insert(resources::namespaces());
  for (const auto& [id, errand] : agenda.errands) needed.insert(errand.trigger);
  for (const auto& [resource, revision] : agenda.scanned) needed.insert(resource);
  std::erase_if(started_, [&](const Resource& resource) {
    if (!needed.contains(resource)) runtime_->unwatch(resource);
    return !needed.contains(resource);
  });
  for (const Resource& resource : needed) {
    if (runtime_->cache(resource) == nullptr) {
      runtime_->watch(slim_cache(resource));
      started_.insert(resource);
    }
    agenda.caches.emplace(resource, runtime_->cache(resource)->state());
  }
}

void Background::note_state(const Resource& resource) {
  const std::shared_ptr<const Agenda> agenda = common_.agenda.latest();
  const auto known = agenda->caches.find(resource);
  const Cache::State state = runtime_->cache(resource)->state();
  if (known == agenda->caches.end() || known->second == state) return;
  Agenda next = *agenda;
  next.caches[resource] = state;
  common_.agenda.publish(std::move(next));
}

Duty Background::duty(Result<Plan> (*decide)(const Key&, Sight&), Duty::Follows follows) const {
  Duty made = common_;
  made.decide = decide;
  made.follows = follows;
  return made;
}

void Background::add_once(std::string_view prefix, const Resource& resource, Duty duty,
                          Controller controller) {
  controller.name = controller_name(prefix, resource);
  if (!controllers_.insert(controller.name).second) return;
  controller.resource = duty.resource = resource;
  controller.reconcile = reconciler_for(std::move(duty));
  runtime_->add(std::move(controller));
}

void Background::add_controllers(const Agenda& agenda) {
  for (const auto& [resource, state] : agenda.caches) {
    if (!heard_.insert(resource).second) continue;
    runtime_->listen(resource, [this, heard = resource](std::span<const Change> /*changes*/) {
      note_state(heard);
    });
    Duty watching = common_;
    watching.resource = resource;
    const auto generating = [](const Change& change, View& view, const Duty& kept) {
      return errand_keys(change, view, kept, RuleType::generate);
    };
    const auto mutating = [](const Change& change, View& view, const Duty& kept) {
      return errand_keys(change, view, kept, RuleType::mutate_existing);
    };
    runtime_->add_trigger(kGenerate, {resource, {generating, watching}});
    runtime_->add_trigger(kMutate, {resource, {mutating, watching}});
  }
  for (const Resource& resource : agenda.targets) {
    add_once("sweep", resource, duty(&plan_sweep, Duty::Follows::namespaces),
             {.wanted = [](const Object& object) { return !owner_of(object).empty(); }});
  }
  for (const bool namespaced : {false, true}) {
    const Resource report = report_resource(namespaced);
    if (!common_.settings.reports || book_->catalog->find("", "PolicyReport") == nullptr) break;
    if (runtime_->cache(report) == nullptr) runtime_->watch(report_cache(report));
    add_once("prune", report, duty(&plan_pruning, Duty::Follows::namespaces), {.quiet = true});
  }
  for (const auto& [resource, revision] : agenda.scanned) {
    add_once("scan", resource, duty(&plan_scan, Duty::Follows::config_maps_too),
             {.concurrency = 4, .batch_period = 1s, .quiet = true});
  }
}

void Background::wake(const Agenda& before, const Agenda& after) {
  const bool is_new_book = before.book != after.book;
  for (const auto& [id, errand] : after.errands) {
    const auto old = before.errands.find(id);
    if (old != before.errands.end() && old->second.revision == errand.revision &&
        before.book->exceptions_revision == after.book->exceptions_revision) {
      continue;
    }
    for (const Object& trigger :
         runtime_->cache(errand.trigger)->snapshot().list(errand.policy->ns)) {
      if (errand.concerns(trigger, common_.settings)) {
        runtime_->enqueue(controller_of(errand), errand.key_for(trigger.key()));
      }
    }
  }
  for (const Resource& resource : after.targets) {
    if (is_new_book || before.doomed != after.doomed || !before.targets.contains(resource)) {
      wake_all("sweep", resource);
    }
  }
  for (const auto& [resource, revision] : after.scanned) {
    const auto old = before.scanned.find(resource);
    if (old == before.scanned.end() || old->second != revision) wake_all("scan", resource);
  }
  if (!is_new_book) return;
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
