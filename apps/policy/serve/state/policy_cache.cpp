#include "apps/policy/serve/state/policy_cache.h"

#include <algorithm>
#include <set>

#include "keelson/async/scope.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/serve/state/config_map.h"
#include "apps/policy/serve/translation/translation.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kFormerVersions = 256;

const Resource* served_version(const ApiResources& api, const CustomKind& kind) {
  for (const std::string_view version : split(kind.versions, ',')) {
    const Resource* served = api.find(fmt::format("{}/{}", kind.group, version), kind.kind);
    if (served != nullptr) return served;
  }
  return nullptr;
}

// A restarting server leaves some resources out, and that must not narrow the webhooks.
ApiResources with_vanished(ApiResources served, const ApiResources& known) {
  std::set<std::string> names;
  for (const ApiResource& entry : served.entries) names.insert(entry.resource.qualified_name());
  for (const ApiResource& entry : known.entries) {
    if (!names.contains(entry.resource.qualified_name())) served.entries.push_back(entry);
  }
  served.failed_group_versions.clear();
  return served;
}

}  // namespace

PolicyCache::PolicyCache(Client client, Runtime* runtime, Settings settings)
    : runtime_(runtime),
      settings_(std::move(settings)),
      kubernetes_policies_(client, [this] { mark_stale(); }) {
  runtime_->watch({.query = {.resource = resources::namespaces()}});
  runtime_->listen(resources::namespaces(), [this](std::span<const Change> /*changes*/) {
    latest_.namespaces.publish(runtime_->cache(resources::namespaces())->snapshot());
    if (!policy_set_->is_loaded) mark_stale();
  });
  runtime_->listen(resources::custom_resource_definitions(),
                   [this](std::span<const Change> /*changes*/) { mark_stale(); });
  scope_.spawn(follow_configuration(std::move(client), runtime_,
                                    Key(settings_.ns, settings_.config_map),
                                    [this](std::shared_ptr<const Configuration> configuration) {
                                      configuration_ = std::move(configuration);
                                      mark_stale();
                                    }));
  scope_.spawn(follow_discovery());
  scope_.spawn(publish_changes());
}

Task<> PolicyCache::loaded() const {
  while (!policy_set_->is_loaded) co_await latest_.policy_set.next(policy_set_);
}

bool PolicyCache::is_current() const {
  return policy_set_->is_loaded && !is_stale_ &&
         std::ranges::all_of(policy_set_->kinds, [&](const PolicySet::Kind& kind) {
           const Cache* cache = runtime_->cache(kind.resource);
           return cache != nullptr && cache->is_current();
         });
}

Task<> PolicyCache::follow_discovery() {
  const Published<ApiResources> discovery = runtime_->discovery();
  for (std::shared_ptr<const ApiResources> served;;) {
    served = co_await discovery.next(served);
    if (served->entries.empty()) continue;
    ApiResources next = with_vanished(*served, api_ ? *api_ : ApiResources());
    if (api_ && next == *api_) continue;
    api_ = std::make_shared<const ApiResources>(std::move(next));
    watch_custom_kinds();
    mark_stale();
  }
}

Task<> PolicyCache::publish_changes() {
  while (true) {
    while (!is_stale_ || !can_compile()) co_await stale_.wait();
    is_stale_ = false;
    PolicySet next = compile();
    if (settings_.reports) kubernetes_policies_.add_to(next, settings_);
    latest_.policy_set.publish(std::move(next));
    policy_set_ = latest_.policy_set.latest();
    co_await sleep_for(20ms);
  }
}

void PolicyCache::watch_custom_kinds() {
  for (const CustomKind& kind : custom_kinds()) {
    const Resource* served = served_version(*api_, kind);
    if (served == nullptr || kind.role == CustomKind::Role::report) continue;
    Resource& watched = watched_[&kind];
    if (watched == *served) continue;
    if (!watched.kind.empty()) runtime_->unwatch(watched);
    watched = *served;
    runtime_->watch({.query = {.resource = watched}});
    runtime_->listen(watched,
                     [this, &kind](std::span<const Change> changes) { note(kind, changes); });
  }
  if (watched_.empty()) {
    log::warning("the cluster has no policy CRDs yet: keelson policy crds | kubectl create -f -");
  }
}

void PolicyCache::note(const CustomKind& kind, std::span<const Change> changes) {
  if (changes.empty()) mark_stale();
  // A stale policy set may be waiting for this cache to load.
  stale_.notify();
  for (const Change& change : changes) {
    if (change.before && change.after && has_same_content(*change.before, *change.after)) {
      if (has_admission_policy(change.before->value()) !=
          has_admission_policy(change.after->value())) {
        mark_stale();
      }
      continue;
    }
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

// At the start it waits for every kind. One that is installed later must not hold up the others.
// One that has policies in force is waited for, or they would vanish while its cache is replaced.
bool PolicyCache::can_compile() const {
  const auto is_loading = [&](const Resource& resource) {
    return runtime_->cache(resource)->state() == Cache::State::loading;
  };
  if (!api_ || !configuration_ || is_loading(resources::custom_resource_definitions()))
    return false;
  if (!policy_set_->is_loaded && is_loading(resources::namespaces())) return false;
  return std::ranges::none_of(watched_, [&](const auto& kind) {
    return is_loading(kind.second) &&
           (!policy_set_->is_loaded ||
            std::ranges::count(policy_set_->kinds, kind.first, &PolicySet::Kind::custom) > 0);
  });
}

PolicySet PolicyCache::compile() const {
  PolicySet policy_set{.is_loaded = true, .api = api_, .former = former_};
  policy_set.configuration = configuration_;
  // The filters exempt objects as exceptions do, so what waits on the one must see the other.
  if (!configuration_->data.is_null()) {
    policy_set.exceptions_revision =
        std::to_string(std::hash<std::string>{}(to_json(configuration_->data)));
  }
  const Snapshot definitions =
      runtime_->cache(resources::custom_resource_definitions())->snapshot();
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
  for (PolicySet::Entry& entry : policy_set.entries) {
    if (!entry.policy || !is_handed_over(entry.object)) continue;
    const TranslationInput input{*api_, policy_set.exceptions, settings_.kyverno_compat};
    entry.object = entry.object.with_attachment(Handover{can_hand_over(*entry.policy, input)});
  }
  return policy_set;
}

void PolicyCache::add_policies(PolicySet& policy_set, const Snapshot& policies) const {
  std::map<std::string_view, const PolicySet::Entry*> compiled;
  for (const auto& entry : policy_set_->entries) compiled.emplace(entry.object.uid(), &entry);
  for (const auto& [key, object] : policies.objects()) {
    const auto known = compiled.find(object.uid());
    const bool is_current =
        known != compiled.end() && has_same_content(known->second->object, object);
    policy_set.entries.push_back(is_current ? *known->second
                                            : compile_entry(object, settings_.kyverno_compat));
    Object& kept = policy_set.entries.back().object;
    if (const bool claims = has_admission_policy(object.value()); claims != is_handed_over(kept)) {
      kept = kept.with_attachment(Handover{claims});
    }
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
  if (ignored > 0 && !policy_set_->is_loaded) {
    log::warning("some PolicyExceptions do not count, being outside --exception-namespaces",
                 {{"count", std::to_string(ignored)}});
  }
}

std::string controller_name(std::string_view job, const Resource& resource) {
  return fmt::format("{} {}/{}", job, resource.qualified_name(), resource.version);
}

void set_controllers(Runtime& runtime, std::string_view group,
                     std::vector<Controller> controllers) {
  if (const Result<> set = runtime.set_controllers(group, std::move(controllers)); !set) {
    log::error("cannot start the controllers that the policies need",
               {{"cause", set.error().message()}});
  }
}

void control_policies(Runtime& runtime, const PolicySet& policy_set, std::string_view kind_suffix,
                      const Controller& controller) {
  std::vector<Controller> copies;
  for (const PolicySet::Kind& kind : policy_set.kinds) {
    if (kind.custom->role != CustomKind::Role::policy || !kind.resource.kind.ends_with(kind_suffix))
      continue;
    copies.emplace_back(controller).resource = kind.resource;
    copies.back().name = controller_name(controller.name, kind.resource);
  }
  set_controllers(runtime, controller.name, std::move(copies));
}

}  // namespace keelson::policy::serve
