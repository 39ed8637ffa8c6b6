#include "src/controller/watches.h"

#include <algorithm>

#include "keelson/api/schema.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

namespace keelson::controller {
namespace {

// A cache that was started in place of a narrower one reports every object as new. The listeners
// know the narrower one's objects, so they are told what differs from those.
std::vector<Change> changes_between(const Snapshot& before, const Snapshot& after) {
  std::vector<Change> changes;
  for (const auto& [key, old] : before.objects()) {
    const Object* kept = after.get(key);
    if (kept == nullptr || kept->uid() != old.uid()) changes.push_back({.before = old});
  }
  for (const auto& [key, object] : after.objects()) {
    const Object* old = before.get(key);
    const bool is_same = old != nullptr && old->uid() == object.uid();
    changes.push_back({.before = is_same ? std::optional(*old) : std::nullopt, .after = object});
  }
  return changes;
}

// A cache that was started in place of a narrower one knows no earlier version, so it cannot itself
// notice a restore that happened in between.
bool has_gone_back(const Snapshot& before, const Cache& cache) {
  if (cache.state() != Cache::State::synced) return false;
  const Snapshot after = cache.snapshot();
  for (const auto& [key, old] : before.objects()) {
    if (!cache.has_reached(old.resource_version())) return true;
    const Object* kept = after.get(key);
    if (kept != nullptr &&
        parse_integer(kept->resource_version()) < parse_integer(old.resource_version())) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<CacheUse>& Watches::uses_of(Edit& edit, const Source& source) {
  return edit.try_emplace(source.id, source.uses).first->second;
}

Result<> Watches::add(Edit& edit, CacheUse use) {
  std::vector<CacheUse>& uses = uses_of(edit, shared_->sources.of(use.options.query.resource));
  const auto own = std::ranges::find(uses, use.user, &CacheUse::user);
  if (own == uses.end()) {
    uses.push_back(std::move(use));
  } else {
    KEELSON_TRY(own->options, own->options.merged(use.options));
  }
  return {};
}

void Watches::add_implicit(Edit& edit, const Queue* user, const Resource& resource) {
  std::vector<CacheUse>& uses = uses_of(edit, shared_->sources.of(resource));
  if (std::ranges::count(uses, user, &CacheUse::user) > 0) return;
  uses.push_back({.user = user, .options = {.query = {.resource = resource}}, .is_implicit = true});
}

Result<> Watches::declare(Edit& edit, const Queue* user, const Controller& controller) {
  for (const CacheOptions& cache : controller.caches) {
    const Result<> added = add(edit, {.user = user, .options = cache});
    if (!added) return added.error().within("the controller " + controller.name);
  }
  if (!controller.resource.plural.empty()) add_implicit(edit, user, controller.resource);
  for (const Resource& resource : controller.more_resources) add_implicit(edit, user, resource);
  for (const Trigger& trigger : controller.triggers) add_implicit(edit, user, trigger.resource);
  return {};
}

void Watches::release(Edit& edit, const Queue* user) {
  for (const Source& source : shared_->sources.all()) {
    if (std::ranges::count(source.uses, user, &CacheUse::user) == 0) continue;
    std::erase_if(uses_of(edit, source), [&](const CacheUse& use) { return use.user == user; });
  }
}

Result<> Watches::commit(Edit edit) {
  std::map<std::size_t, CacheOptions> needed;
  for (const auto& [id, uses] : edit) {
    if (uses.empty()) continue;
    KEELSON_TRY(needed[id], options_for(uses));
  }
  for (auto& [id, uses] : edit) {
    Source& source = shared_->sources.all()[id];
    source.uses = std::move(uses);
    if (source.uses.empty()) {
      end_cache(source);
    } else if (!source.cache || !source.cache->options().serves(needed[id])) {
      // Listeners cannot compare objects that different functions have shaped.
      if (source.cache && source.cache->options().projection != needed[id].projection)
        end_cache(source);
      start_cache(source, std::move(needed[id]));
    }
  }
  return {};
}

Result<> Watches::replace(CacheOptions options) {
  Source& source = shared_->sources.of(options.query.resource);
  Edit edit;
  std::vector<CacheUse>& uses = uses_of(edit, source);
  const auto earlier = std::ranges::find(uses, nullptr, &CacheUse::user);
  if (earlier != uses.end()) {
    const bool is_same_form = earlier->options.query.metadata_only == options.query.metadata_only;
    const Result<CacheOptions> both = earlier->options.merged(options);
    if (both && is_same_form) {
      earlier->options = *both;
      return commit(std::move(edit));
    }
    log::warning("a cache takes the place of the program's earlier one",
                 {{"resource", source.resource.qualified_name()}});
    uses.erase(earlier);
  }
  uses.push_back({.options = std::move(options)});
  KEELSON_CHECK(options_for(uses));
  // The cache of controllers that only named the resource may hold more than is now asked for.
  const auto is_declared = [](const CacheUse& use) {
    return use.user != nullptr && !use.is_implicit && !use.is_fallback;
  };
  if (std::ranges::none_of(uses, is_declared)) end_cache(source);
  return commit(std::move(edit));
}

void Watches::unwatch(Source& source) {
  std::erase_if(source.uses,
                [](const CacheUse& use) { return use.user == nullptr || use.is_implicit; });
  if (source.uses.empty()) end_cache(source);
}

// The snapshot stays until the new cache has loaded, but no plan rests on it meanwhile.
void Watches::start_cache(Source& source, CacheOptions options) {
  if (is_delivering_ && source.cache) fatal("a listener added or removed a cache");
  shared_->sources.drop_cache(source);
  source.resource = options.query.resource;
  source.lists = source.restores = 0;
  source.cache = std::make_unique<Cache>(
      shared_->client, std::move(options),
      [this, &source](std::span<const Change> changes) { deliver(source, changes); });
}

void Watches::end_cache(Source& source) {
  if (!source.cache) return;
  if (is_delivering_) fatal("a listener added or removed a cache");
  shared_->sources.drop_cache(source);
  source.snapshot = Snapshot();
  source.was_loaded = false;
  shared_->whole_objects.drop_all(source);
  for (Runner* runner : *runners_) runner->state_changed(source);
}

void Watches::deliver(Source& source, std::span<const Change> changes) {
  const Cache& cache = *source.cache;
  if (cache.state() == Cache::State::loading) return;
  const bool is_first_list = !source.is_loaded();
  bool is_restore = std::exchange(source.restores, cache.restores()) != cache.restores();
  std::vector<Change> since_narrower;
  if (is_first_list && !source.snapshot.objects().empty()) {
    changes = since_narrower = changes_between(source.snapshot, cache.snapshot());
    is_restore |= has_gone_back(source.snapshot, cache);
  }
  source.snapshot = cache.snapshot();
  const bool was_loaded = std::exchange(source.was_loaded, true);
  bool concerns_all = std::exchange(source.state, cache.state()) != cache.state();
  const bool became_current =
      !std::exchange(source.is_current, cache.is_current()) && source.is_current;
  if (std::exchange(source.lists, cache.lists()) != cache.lists()) {
    // An object can change without a new version, as when its CRD gains a default, and the cache
    // then lists again. If it keeps only a part, it may see no change, so whole objects are void.
    shared_->whole_objects.drop_all(source);
    concerns_all |= source.is_read_whole &&
                    find_builtin_kind(source.api_version, source.resource.kind) == nullptr;
  }

  for (const Change& change : changes) {
    const Audience audience = Audience::of(source, change);
    shared_->whole_objects.changed(source, change);
    if (was_loaded) shared_->dependencies.wake(source, change, audience);
    for (Runner* runner : *runners_) runner->changed(source, change, audience, is_first_list);
  }
  for (Runner* runner : *runners_) {
    if (concerns_all) runner->state_changed(source);
    if (became_current && !is_first_list) runner->became_current(source);
  }

  is_delivering_ = true;
  if (is_restore) note_restore(source);
  if (became_current) source.awaits_known_restore = false;
  // A listener may add another, so this goes by index.
  const std::size_t listeners = source.listeners.size();
  for (std::size_t i = 0; i < listeners; ++i) source.listeners[i](changes);
  is_delivering_ = false;
}

void Watches::note_restore(Source& source) {
  if (source.awaits_known_restore) return;
  log::warning(
      "the cluster has gone back in time, as after a restore from a backup, so every object is "
      "reconciled afresh",
      {{"resource", source.resource.qualified_name()}});
  for (Source& each : shared_->sources.all()) {
    each.awaits_known_restore = each.was_loaded && !each.is_current;
    shared_->whole_objects.drop_all(each);
  }
  for (Runner* runner : *runners_) runner->forget_history();
  const std::size_t listeners = restore_listeners_.size();
  for (std::size_t i = 0; i < listeners; ++i) restore_listeners_[i]();
}

}  // namespace keelson::controller
