#include "keelson/controller/runtime.h"

#include <algorithm>
#include <deque>

#include "keelson/async/loop.h"

#include "src/controller/runner.h"

namespace keelson {

struct Runtime::State {
  State(const Client& client, RuntimeOptions options) : shared(client, std::move(options)) {}

  controller::Source& source_of(const Resource& resource) {
    owner.check();
    return shared.sources.of(resource);
  }

  controller::Runner& runner_named(std::string_view name) {
    owner.check();
    const auto found = std::ranges::find(runners, name, &controller::Runner::name);
    if (found == runners.end()) fatal(fmt::format("there is no controller named {}", name));
    return *found;
  }

  void drop_cache(controller::Source& source) {
    if (is_delivering) fatal("a listener called watch() or unwatch()");
    if (!source.cache) return;
    source.cache.reset();
    source.state = Cache::State::loading;
    source.snapshot = Snapshot();
  }

  void deliver(controller::Source& source, std::span<const Change> changes) {
    const bool is_first_list = !source.is_loaded();
    const Cache::State state = source.cache->state();
    const bool is_new_state = std::exchange(source.state, state) != state;
    source.snapshot = source.cache->snapshot();
    const CacheOptions& options = source.cache->options();
    // In a metadata-only cache the version is all that tells of a change to the rest.
    const bool may_be_immaterial = options.projection && !options.query.metadata_only;
    for (const Change& change : changes) {
      const bool is_material = !may_be_immaterial || !change.before || !change.after ||
                               !change.after->differs_only_in_version(*change.before);
      shared.whole_objects.changed(source, change);
      if (!is_first_list) shared.dependencies.wake(source, change, is_material);
      for (controller::Runner& runner : runners) {
        runner.changed(source, change, is_material, is_first_list);
      }
    }
    if (is_new_state) {
      for (controller::Runner& runner : runners) runner.state_changed(source);
    }
    is_delivering = true;
    // By number, since a listener may add another.
    const std::size_t listeners = source.listeners.size();
    for (std::size_t i = 0; i < listeners; ++i) source.listeners[i](changes);
    is_delivering = false;
  }

  std::optional<std::size_t> failed_when_settled() const {
    std::size_t failed = 0;
    for (const controller::Source& source : shared.sources.all()) {
      if (!source.cache || source.is_loaded()) continue;
      if (source.cache->broken_for() < 10s) return std::nullopt;
      ++failed;
    }
    for (const controller::Runner& runner : runners) {
      const auto keys = runner.failed_when_settled();
      if (!keys) return std::nullopt;
      failed += *keys;
    }
    return failed;
  }

  OwnerThread owner;
  controller::SharedState shared;
  std::deque<controller::Runner> runners;
  bool is_started = false;
  bool is_delivering = false;
};

Runtime::Runtime(Client client, RuntimeOptions options)
    : state_(std::make_unique<State>(std::move(client), std::move(options))) {}
Runtime::~Runtime() = default;

void Runtime::watch(CacheOptions options) {
  controller::Source& source = state_->source_of(options.query.resource);
  state_->drop_cache(source);
  source.resource = options.query.resource;
  source.cache =
      std::make_unique<Cache>(state_->shared.client, std::move(options),
                              [state = state_.get(), &source](std::span<const Change> changes) {
                                state->deliver(source, changes);
                              });
}

void Runtime::unwatch(const Resource& resource) { state_->drop_cache(state_->source_of(resource)); }

const Cache* Runtime::cache(const Resource& resource) const {
  return state_->source_of(resource).cache.get();
}

void Runtime::listen(const Resource& resource, Cache::Listener listener) {
  state_->source_of(resource).listeners.push_back(std::move(listener));
}

void Runtime::add(Controller controller) {
  const std::vector<Trigger> triggers = std::exchange(controller.triggers, {});
  if (cache(controller.resource) == nullptr) watch({.query = {.resource = controller.resource}});
  if (std::ranges::count(state_->runners, controller.name, &controller::Runner::name) > 0) {
    fatal(fmt::format("two controllers are named {}", controller.name));
  }
  controller::Runner& runner = state_->runners.emplace_back(&state_->shared, std::move(controller));
  for (const Trigger& trigger : triggers) add_trigger(runner.name(), trigger);
  if (state_->is_started) runner.start();
}

void Runtime::add_trigger(std::string_view controller, Trigger trigger) {
  if (cache(trigger.resource) == nullptr) watch({.query = {.resource = trigger.resource}});
  state_->runner_named(controller).add_trigger(std::move(trigger));
}

void Runtime::enqueue(std::string_view controller, const Key& key) {
  state_->runner_named(controller).enqueue(key);
}

Value Runtime::remembered(std::string_view controller, const Key& key) const {
  return state_->runner_named(controller).remembered(key);
}

void Runtime::record(const Event& event) {
  state_->owner.check();
  state_->shared.events.record(event);
}

Timestamp Runtime::time() const { return state_->shared.time(); }

void Runtime::start() {
  state_->owner.check();
  state_->is_started = true;
  for (controller::Runner& runner : state_->runners) runner.start();
}

Task<std::size_t> Runtime::settled() {
  while (true) {
    co_await sleep_for(20ms);
    if (const auto failed = state_->failed_when_settled()) co_return *failed;
  }
}

Task<> Runtime::stop() {
  state_->is_started = false;
  for (controller::Runner& runner : state_->runners) runner.stop();
  const std::size_t runners = state_->runners.size();
  for (std::size_t i = 0; i < runners; ++i) co_await state_->runners[i].join();
  co_await with_deadline(now() + 2s, state_->shared.events.flush());
}

std::vector<std::string> Runtime::unready(Duration timeout) const {
  std::vector<std::string> names;
  for (const controller::Source& source : state_->shared.sources.all()) {
    if (!source.cache || !source.cache->options().gates_readiness) continue;
    if (!source.is_loaded() || source.cache->broken_for() > timeout) {
      names.push_back(source.resource.qualified_name());
    }
  }
  return names;
}

}  // namespace keelson
