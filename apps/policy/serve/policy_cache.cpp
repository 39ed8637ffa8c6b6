#include "apps/policy/serve/policy_cache.h"

#include <algorithm>

#include "keelson/async/scope.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kFormerVersions = 256;
constexpr Duration kSoonestDiscovery = 250ms;
constexpr Duration kLatestDiscovery = 1min;

const Resource* served_version(const Catalog& catalog, const CustomKind& kind) {
  for (const std::string_view version : split(kind.versions, ',')) {
    const Resource* served = catalog.find(fmt::format("{}/{}", kind.group, version), kind.kind);
    if (served != nullptr) return served;
  }
  return nullptr;
}

}  // namespace

PolicyCache::PolicyCache(Client client, Runtime* runtime, Settings settings)
    : client_(std::move(client)),
      runtime_(runtime),
      settings_(std::move(settings)),
      definitions_(
          client_,
          {.query = {.resource = resources::custom_resource_definitions(), .metadata_only = true},
           .projection = &identity_of},
          [this](std::span<const Change> /*changes*/) {
            have_definitions_changed_ = true;
            definitions_changed_.notify();
            mark_stale();
          }) {
  runtime_->watch({.query = {.resource = resources::namespaces()}, .indexes = origin_indexes()});
  runtime_->listen(resources::namespaces(), [this](std::span<const Change> /*changes*/) {
    latest_.namespaces.publish(runtime_->cache(resources::namespaces())->snapshot());
    if (!policy_set_) mark_stale();
  });
}

Task<> PolicyCache::run() {
  Scope scope;
  scope.spawn(follow_catalog());
  while (true) {
    while (!std::exchange(is_stale_, false)) co_await stale_.wait();
    if (!is_loaded()) continue;
    policy_set_ = std::make_shared<const PolicySet>(compile());
    latest_.policy_set.publish(policy_set_);
    published_.notify();
    co_await sleep_for(20ms);
  }
}

Task<std::shared_ptr<const PolicySet>> PolicyCache::next(std::shared_ptr<const PolicySet> known,
                                                         Instant deadline) {
  while (policy_set_ == known && now() < deadline) co_await published_.wait_until(deadline);
  co_return policy_set_;
}

// Discovery shows a CRD a little after a watch does, so it is asked again, less and less often.
Task<> PolicyCache::follow_catalog() {
  Duration pause = kSoonestDiscovery;
  while (true) {
    Result<Catalog> found = co_await discover(client_, catalog_ ? *catalog_ : Catalog());
    if (!found) {
      log::warning(found.error().message());
    } else if (!catalog_ || *found != *catalog_) {
      catalog_ = std::make_shared<const Catalog>(*std::move(found));
      watch_custom_kinds();
      mark_stale();
    }
    co_await sleep_for(kSoonestDiscovery);
    if (!have_definitions_changed_) co_await definitions_changed_.wait_until(now() + pause);
    pause = std::exchange(have_definitions_changed_, false)
                ? kSoonestDiscovery
                : std::min(pause * 3, catalog_ ? kLatestDiscovery : 5s);
  }
}

void PolicyCache::watch_custom_kinds() {
  for (const CustomKind& kind : custom_kinds()) {
    const Resource* served = served_version(*catalog_, kind);
    if (served == nullptr || kind.role == CustomKind::Role::report) continue;
    Resource& watched = watched_[&kind];
    if (watched == *served) continue;
    if (!watched.kind.empty()) runtime_->unwatch(watched);
    watched = *served;
    runtime_->watch({.query = {.resource = watched}, .indexes = origin_indexes()});
    runtime_->listen(watched,
                     [this, &kind](std::span<const Change> changes) { note(kind, changes); });
  }
  if (watched_.empty()) {
    log::warning("the cluster has no policy CRDs yet: keelson policy crds | kubectl create -f -");
  }
}

void PolicyCache::note(const CustomKind& kind, std::span<const Change> changes) {
  if (changes.empty()) mark_stale();
  for (const Change& change : changes) {
    if (change.before && change.after && has_same_content(*change.before, *change.after)) continue;
    mark_stale();
    if (!change.before || kind.role != CustomKind::Role::policy) continue;
    if (former_.size() == kFormerVersions) former_.erase(former_.begin());
    former_.push_back(*change.before);
  }
}

void PolicyCache::mark_stale() {
  is_stale_ = true;
  stale_.notify();
}

// At the start all is waited for. A kind that comes later must not hold up the others, unless it
// has policies in force: its version has then changed.
bool PolicyCache::is_loaded() const {
  const auto is_loading = [&](const Resource& resource) {
    return runtime_->cache(resource)->state() == Cache::State::loading;
  };
  if (!catalog_ || definitions_.state() == Cache::State::loading) return false;
  return !is_loading(resources::namespaces()) &&
         std::ranges::none_of(watched_, [&](const auto& kind) {
           return is_loading(kind.second) &&
                  (!policy_set_ || std::ranges::count(policy_set_->kinds, kind.first,
                                                      &PolicySet::Kind::custom) > 0);
         });
}

PolicySet PolicyCache::compile() const {
  PolicySet policy_set{.catalog = catalog_, .former = former_};
  const Snapshot definitions = definitions_.snapshot();
  for (const auto& [kind, resource] : watched_) {
    const Cache& cache = *runtime_->cache(resource);
    if (cache.state() == Cache::State::loading) continue;
    const Object* definition = definitions.get(Key("", resource.qualified_name()));
    const bool stands = definition != nullptr && !definition->is_deleting() &&
                        cache.state() == Cache::State::synced;
    policy_set.kinds.push_back({kind, resource, std::string(stands ? definition->uid() : "")});
    if (kind->role == CustomKind::Role::policy) add_policies(policy_set, cache.snapshot());
    if (kind->role == CustomKind::Role::exception) add_exceptions(policy_set, cache.snapshot());
    if (kind->role == CustomKind::Role::global_entry) policy_set.global_entries = cache.snapshot();
  }
  return policy_set;
}

void PolicyCache::add_policies(PolicySet& policy_set, const Snapshot& policies) const {
  std::map<std::string_view, const PolicySet::Entry*> compiled;
  if (policy_set_) {
    for (const auto& entry : policy_set_->entries) compiled.emplace(entry.object.uid(), &entry);
  }
  for (const auto& [key, object] : policies.objects()) {
    const auto known = compiled.find(object.uid());
    const bool is_current =
        known != compiled.end() && has_same_content(known->second->object, object);
    policy_set.entries.push_back(is_current ? *known->second : compile_entry(object));
  }
}

void PolicyCache::add_exceptions(PolicySet& policy_set, const Snapshot& exceptions) const {
  std::size_t ignored = 0;
  for (const auto& [key, object] : exceptions.objects()) {
    if (!settings_.takes_exceptions_from(key.ns())) {
      ++ignored;
      continue;
    }
    const auto compiled = compile_exception(object.value());
    if (!compiled) {
      log::warning("an exception is not in force",
                   {{"exception", key.text()}, {"cause", compiled.error().message()}});
      continue;
    }
    policy_set.exceptions.push_back(*compiled);
    if (object.at({"spec", "background"}).as_bool(true))
      policy_set.scan_exceptions.push_back(*compiled);
    policy_set.exceptions_revision = std::to_string(std::hash<std::string>{}(
        fmt::format("{} {}", policy_set.exceptions_revision, object.resource_version())));
  }
  if (ignored > 0 && !policy_set_) {
    log::warning("some PolicyExceptions do not count, being outside --exception-namespaces",
                 {{"count", std::to_string(ignored)}});
  }
}

}  // namespace keelson::policy::serve
