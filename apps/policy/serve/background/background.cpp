#include "apps/policy/serve/background/background.h"

#include <algorithm>

#include "apps/policy/serve/background/controllers.h"
#include "apps/policy/serve/background/rule_run.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kCheckpointPeriod = 5s;
// One watch that stays broken holds up the checkpoint for no more than a minute.
constexpr int kMostSkippedSaves = 12;

// The objects of a cache, with what tells their age. Many rules share one.
struct DatedObjects {
  struct Item {
    Object object;
    std::int64_t version = 0;
    std::int64_t second = 0;
  };

  DatedObjects(const Cache& cache, std::string_view ns, const Settings& settings) {
    for (const Object& object : cache.snapshot().list(ns)) {
      const Item& item = items.emplace_back(object, version_of(object), creation_second(object));
      // The checkpoint is among these, and saving it must not give it more to save.
      if (object.ns() == settings.ns || settings.is_exempt(object.ns())) continue;
      newest.version = std::max(newest.version, item.version);
      newest.second = std::max(newest.second, item.second);
      digest += std::hash<std::string_view>{}(object.uid()) *
                static_cast<std::size_t>((2 * item.version) + 1);
    }
  }

  std::vector<Item> items;
  Progress newest;
  // Changes when an object is added, written or removed.
  std::size_t digest = 0;
};

}  // namespace

Background::Background(const Client& client, Runtime* runtime, const PolicyCache* policy_cache,
                       Globals globals, Mailbox<ObservedNeeds>::Sender observations,
                       Settings settings, bool is_dry_run)
    : client_(client),
      runtime_(runtime),
      policy_cache_(policy_cache),
      settings_(std::move(settings)),
      is_dry_run_(is_dry_run),
      common_{.background = Published<BackgroundRules>(),
              .globals = std::move(globals),
              .demands = demands_.sender(),
              .report_updates = report_updates_.sender(),
              .observations = std::move(observations),
              .is_dry_run = is_dry_run},
      store_(client, runtime, settings_.ns),
      deleted_rules_(client, &checkpoint_) {
  // Asking for the indexes now saves listing the Namespaces again when the controllers start.
  static_cast<void>(runtime_->add_cache(origin_cache(resources::namespaces())));
  // The checkpoint in memory counts versions that the restored cluster will give out again. The
  // stored one went back with the cluster, so everything starts over from that.
  runtime_->on_restore([this] {
    if (scope_.size() == 0) return;
    scope_.cancel();
    policy_set_.reset();
    recorded_revisions_.clear();
    common_.background.publish({});
    scope_.spawn(run());
  });
}

Task<> Background::start() {
  scope_.spawn(run());
  while (!has_started_) co_await changed_.wait();
}

Task<> Background::stop() {
  scope_.cancel();
  if (!policy_set_) co_return;
  record_progress();
  record_targets();
  co_await save();
}

Task<> Background::run() {
  checkpoint_ = co_await store_.load();
  while (!policy_cache_->is_current()) co_await sleep_for(50ms);
  adopt_policies();
  // These are tasks of their own, so that a slow write never leaves the controllers with an old
  // rule.
  Scope scope;
  scope.spawn(follow_policies());
  scope.spawn(take_demands());
  scope.spawn(keep_updating_reports(client_, runtime_, &settings_, &report_updates_));
  while (true) {
    const std::shared_ptr<const PolicySet> policy_set = policy_set_;
    co_await deleted_rules_.confirm(common_.background);
    record_progress();
    publish();
    if (!std::exchange(has_started_, true)) changed_.notify();
    record_targets();
    co_await save();
    if (policy_set == policy_set_) co_await changed_.wait_until(now() + kCheckpointPeriod);
  }
}

Task<> Background::follow_policies() {
  while (true) {
    co_await policy_cache_->latest().policy_set.next(policy_set_);
    adopt_policies();
    changed_.notify();
  }
}

Task<> Background::take_demands() {
  while (true) {
    if (discovered_.insert(co_await demands_.receive()).second) publish();
  }
}

void Background::adopt_policies() {
  policy_set_ = policy_cache_->latest().policy_set.latest();
  checkpoint_.follow(*policy_set_, runtime_->time());
  deleted_rules_.policies_changed();
  publish();
}

void Background::publish() {
  BackgroundRules next = BackgroundRules::of(policy_set_, checkpoint_, deleted_rules_.confirmed(),
                                             discovered_, settings_);
  // This is noted at once, since a rule may come and go before the next record_targets().
  if (!next.rules.empty()) checkpoint_.targets.insert(next.targets.begin(), next.targets.end());
  const bool has_controllers = need_the_same_controllers(*common_.background.latest(), next);
  common_.background.publish(std::move(next));
  if (!has_controllers) set_controllers(*runtime_, "background", background_controllers(common_));
}

void Background::record_progress() {
  const std::shared_ptr<const BackgroundRules> background = common_.background.latest();
  std::map<std::pair<Resource, std::string>, DatedObjects> listed;
  for (const auto& [id, binding] : background->bindings) {
    const auto record = checkpoint_.rules.find(binding.rule_id);
    const Cache* cache = runtime_->cache(binding.trigger);
    if (!binding.is_watched || cache == nullptr || cache->state() != Cache::State::synced ||
        record == checkpoint_.rules.end())
      continue;
    const std::string& ns = binding.policy->ns;
    const DatedObjects& objects =
        listed.try_emplace({binding.trigger, ns}, *cache, ns, settings_).first->second;
    const Progress& progress = binding.progress;
    // Recent objects that did not concern the rule are looked at again only if it or the cache has
    // changed. Versions alone do not tell that, since an object may reach the cache after the
    // progress has passed its version.
    const std::size_t revision = background->revision_of(id) + objects.digest;
    const bool has_changed = std::exchange(recorded_revisions_[id], revision) != revision;
    std::vector<std::pair<Object, Value>> triggers;
    for (const auto& [trigger, version, second] : objects.items) {
      const bool is_settled =
          version <= progress.version &&
          (progress.pending.empty() || !progress.pending.contains(trigger.key().text())) &&
          (second < progress.second ||
           (!has_changed && !progress.recent.contains(short_uid(trigger))));
      if (is_settled || !binding.may_ever_match(trigger) || !binding.concerns(trigger, settings_))
        continue;
      triggers.emplace_back(trigger, runtime_->remembered(controller_of(binding.rule->type()),
                                                          binding.key_for(trigger.key())));
    }
    record->second.progress[binding.trigger.qualified_name()] =
        progress_of(binding, triggers, objects.newest);
  }
  std::erase_if(recorded_revisions_,
                [&](const auto& each) { return !background->bindings.contains(each.first); });
}

// Notes which resources may hold targets, and forgets the deleted rules whose last target has gone.
void Background::record_targets() {
  const std::shared_ptr<const BackgroundRules> background = common_.background.latest();
  if (checkpoint_.rules.empty()) {
    checkpoint_.targets.clear();
    if (background->scanned.empty()) discovered_.clear();
    return;
  }
  checkpoint_.targets.insert(background->targets.begin(), background->targets.end());
  if (background->deleted_rules.empty()) return;
  std::set<std::string> with_targets;
  for (const Resource& resource : background->targets) {
    const Cache* cache = runtime_->cache(resource);
    if (cache == nullptr || !cache->is_current()) return;
    const Snapshot snapshot = cache->snapshot();
    for (const auto& [key, object] : snapshot.objects()) {
      if (background->goes_with_its_rule(object)) with_targets.insert(owner_of(object));
    }
  }
  deleted_rules_.forget_finished(*background, with_targets);
}

// While a watch is broken the cluster may have been restored. Saving would then put versions from
// before the restore into the checkpoint that it brought back.
Task<> Background::save() {
  if (is_dry_run_ || !policy_cache_->is_current()) co_return;
  const auto is_broken = [&](const auto& binding) {
    const Cache* cache = runtime_->cache(binding.second.trigger);
    return cache != nullptr && cache->state() != Cache::State::loading && !cache->is_current();
  };
  skipped_saves_ = std::ranges::any_of(common_.background.latest()->bindings, is_broken)
                       ? skipped_saves_ + 1
                       : 0;
  if (skipped_saves_ == 0 || skipped_saves_ > kMostSkippedSaves) co_await store_.save(&checkpoint_);
}

}  // namespace keelson::policy::serve
