#include "keelson/controller/runtime.h"

#include <algorithm>
#include <list>

#include "keelson/async/loop.h"
#include "keelson/base/log.h"

#include "src/controller/discovery.h"
#include "src/controller/runner.h"
#include "src/controller/watches.h"

namespace keelson {
namespace {

// How long a cache may fail before settled() stops waiting for it.
constexpr Duration kSettleTimeout = 10s;

}  // namespace

struct Runtime::State {
  struct Entry {
    Entry(controller::SharedState* shared, Controller controller, std::string_view in_group)
        : runner(shared, std::move(controller)), group(in_group) {}

    controller::Runner runner;
    std::string group;
    // It is only finishing the keys that it has in hand.
    bool is_removed = false;
  };

  State(const Client& client, RuntimeOptions options)
      : shared(client, std::move(options)), watches(&shared, &runners) {}

  controller::Source& source_of(const Resource& resource) {
    owner.check();
    return shared.sources.of(resource);
  }

  Entry* find(std::string_view name) {
    owner.check();
    const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
      return !entry.is_removed && entry.runner.name() == name;
    });
    return found != entries.end() ? &*found : nullptr;
  }

  Entry& named(std::string_view name) {
    Entry* entry = find(name);
    if (entry == nullptr) fatal(fmt::format("there is no controller named {}", name));
    return *entry;
  }

  // Adds or updates `wanted`, and removes `unwanted`: all of it, or nothing.
  Result<> change(std::string_view group, const std::vector<Controller>& wanted,
                  const std::vector<Entry*>& unwanted) {
    std::list<Entry> added;
    std::vector<Entry*> targets;
    controller::Watches::Edit edit;
    for (Entry* entry : unwanted) watches.release(edit, entry->runner.id());
    for (const Controller& controller : wanted) {
      Entry* entry = find(controller.name);
      if (std::ranges::count(unwanted, entry) > 0) entry = nullptr;
      const bool is_taken = entry != nullptr && (group.empty() || entry->group != group);
      if (is_taken || std::ranges::count(wanted, controller.name, &Controller::name) > 1) {
        return fail("two controllers are named {}", controller.name);
      }
      if (entry == nullptr) entry = &added.emplace_back(&shared, controller, group);
      targets.push_back(entry);
      watches.release(edit, entry->runner.id());
      KEELSON_CHECK(watches.declare(edit, entry->runner.id(), controller));
    }
    KEELSON_CHECK(watches.commit(std::move(edit)));

    for (Entry* entry : unwanted) {
      entry->is_removed = true;
      entry->runner.stop();
      removing.spawn(drop_when_done(entry));
    }
    for (Entry& entry : added) runners.push_back(&entry.runner);
    entries.splice(entries.end(), added);
    for (std::size_t i = 0; i < wanted.size(); ++i) targets[i]->runner.update(wanted[i]);
    start_runners();
    return {};
  }

  Task<> drop_when_done(Entry* entry) {
    co_await entry->runner.join();
    std::erase(runners, &entry->runner);
    entries.remove_if([&](const Entry& each) { return &each == entry; });
    shared.inputs.drop_unread();
    start_runners();
  }

  // A controller does not start until a removed one of its name has finished, so that no key runs
  // twice at once.
  void start_runners() {
    if (!is_started) return;
    for (Entry& entry : entries) {
      const auto is_predecessor = [&](const Entry& other) {
        return other.is_removed && other.runner.name() == entry.runner.name();
      };
      if (removing.size() == 0 || std::ranges::none_of(entries, is_predecessor))
        entry.runner.start();
    }
  }

  std::optional<std::size_t> failed_when_settled() const {
    std::size_t failed = 0;
    for (const controller::Source& source : shared.sources.all()) {
      if (!source.cache || source.is_usable()) continue;
      // Discovery works without the right to watch CRDs, only more slowly.
      if (std::ranges::all_of(source.uses, &controller::CacheUse::is_fallback)) continue;
      if (source.cache->broken_for() < kSettleTimeout) return std::nullopt;
      ++failed;
    }
    for (const Entry& entry : entries) {
      const auto keys = entry.runner.failed_when_settled();
      if (!keys || entry.is_removed) return std::nullopt;
      failed += *keys;
    }
    return failed;
  }

  OwnerThread owner;
  controller::SharedState shared;
  std::list<Entry> entries;
  std::vector<controller::Runner*> runners;
  controller::Watches watches;
  // It has no keys, and only identifies discovery among the users of the cache of CRDs.
  controller::Queue discovery_user{0s};
  std::optional<controller::DiscoveryFollower> discovery;
  bool is_started = false;
  Scope removing;
};

Runtime::Runtime(Client client, RuntimeOptions options)
    : state_(std::make_unique<State>(std::move(client), std::move(options))) {}
Runtime::~Runtime() = default;

Result<> Runtime::add_cache(CacheOptions options) {
  state_->owner.check();
  controller::Watches::Edit edit;
  KEELSON_CHECK(state_->watches.add(edit, {.options = std::move(options)}));
  return state_->watches.commit(std::move(edit));
}

void Runtime::watch(CacheOptions options) {
  state_->owner.check();
  if (const Result<> done = state_->watches.replace(std::move(options)); !done)
    fatal(done.error().message());
}

void Runtime::unwatch(const Resource& resource) {
  state_->watches.unwatch(state_->source_of(resource));
}

const Cache* Runtime::cache(const Resource& resource) const {
  return state_->source_of(resource).cache.get();
}

void Runtime::listen(const Resource& resource, Cache::Listener listener) {
  state_->source_of(resource).listeners.push_back(std::move(listener));
}

void Runtime::on_restore(std::function<void()> listener) {
  state_->owner.check();
  state_->watches.on_restore(std::move(listener));
}

Published<ApiResources> Runtime::discovery() {
  state_->owner.check();
  if (state_->discovery) return state_->discovery->resources();
  controller::DiscoveryFollower& follower = state_->discovery.emplace(state_->shared.client);
  const Resource& crds = resources::custom_resource_definitions();
  controller::Watches::Edit edit;
  // A fallback gives way to every other user, so neither of these can meet a conflict.
  static_cast<void>(state_->watches.add(edit, {.user = &state_->discovery_user,
                                               .options = {.query = {.resource = crds},
                                                           .gates_readiness = false,
                                                           .fields = {"metadata.generation"}},
                                               .is_fallback = true}));
  static_cast<void>(state_->watches.commit(std::move(edit)));
  // APIServices are heard of only where something else watches them.
  for (const Resource& each :
       {crds, Resource{"apiregistration.k8s.io", "v1", "apiservices", "APIService", false}}) {
    listen(each, [&follower](std::span<const Change> /*changes*/) { follower.note_change(); });
  }
  state_->shared.live.on_stale_discovery = [&follower] { follower.note_change(); };
  return follower.resources();
}

Result<> Runtime::try_add(Controller controller) {
  return state_->change({}, {std::move(controller)}, {});
}

void Runtime::add(Controller controller) {
  if (const Result<> added = try_add(std::move(controller)); !added) fatal(added.error().message());
}

void Runtime::remove(std::string_view controller) {
  // With fewer users than before, no cache can conflict.
  static_cast<void>(state_->change({}, {}, {&state_->named(controller)}));
}

Result<> Runtime::set_controllers(std::string_view group, std::vector<Controller> controllers) {
  state_->owner.check();
  if (group.empty()) return fail("a group of controllers needs a name");
  std::vector<State::Entry*> unwanted;
  for (State::Entry& entry : state_->entries) {
    if (entry.is_removed || entry.group != group) continue;
    // Keys belong to a resource, so a controller that is given another one starts afresh.
    const auto kept = std::ranges::find(controllers, entry.runner.name(), &Controller::name);
    if (kept == controllers.end() || kept->resource != entry.runner.resource())
      unwanted.push_back(&entry);
  }
  return state_->change(group, controllers, unwanted);
}

void Runtime::add_trigger(std::string_view controller, Trigger trigger) {
  controller::Runner& runner = state_->named(controller).runner;
  controller::Watches::Edit edit;
  state_->watches.add_implicit(edit, runner.id(), trigger.resource);
  if (const Result<> done = state_->watches.commit(std::move(edit)); !done)
    fatal(done.error().message());
  runner.add_trigger(std::move(trigger));
}

void Runtime::enqueue(std::string_view controller, const Key& key) {
  state_->named(controller).runner.enqueue(key);
}

void Runtime::enqueue(std::string_view controller, const Resource& resource, const Key& key) {
  state_->named(controller).runner.enqueue(key, &state_->source_of(resource));
}

Value Runtime::remembered(std::string_view controller, const Key& key) const {
  return state_->named(controller).runner.remembered(key);
}

Task<Result<Executed>> Runtime::execute(Plan plan, ExecuteOptions options) {
  state_->owner.check();
  controller::SharedState& shared = state_->shared;
  controller::Executor executor(&shared, {.name = options.name,
                                          .quiet = options.quiet,
                                          .needs_lease = options.needs_lease,
                                          .identity = &shared.identity_for(std::nullopt)});
  KEELSON_CO_CHECK(co_await executor.make_writes(plan));
  controller::print_dry_run(executor.printout());
  for (const Event& event : plan.events()) record(event);
  co_return executor.executed();
}

void Runtime::record(const Event& event) {
  state_->owner.check();
  state_->shared.events.record(state_->shared.identity_for(std::nullopt).events, event);
}

Timestamp Runtime::time() const { return state_->shared.time(); }

void Runtime::start() {
  state_->owner.check();
  state_->is_started = true;
  state_->start_runners();
}

Task<std::size_t> Runtime::settled() {
  while (true) {
    co_await sleep_for(20ms);
    if (const auto failed = state_->failed_when_settled()) co_return *failed;
  }
}

Task<> Runtime::stop() {
  state_->is_started = false;
  for (controller::Runner* runner : state_->runners) runner->stop();
  // A controller may be removed during a wait, so none is held across one.
  while (std::ranges::any_of(state_->runners, &controller::Runner::is_running))
    co_await sleep_for(10ms);
  const Instant deadline = now() + 2s;
  std::vector<controller::EventWriter*> writers;
  for (const auto& [name, identity] : state_->shared.identities)
    writers.push_back(&identity->events);
  for (controller::EventWriter* writer : writers) co_await with_deadline(deadline, writer->flush());
}

std::vector<std::string> Runtime::unready(Duration timeout) const {
  std::vector<std::string> names;
  for (const controller::Source& source : state_->shared.sources.all()) {
    const auto gates_readiness = [&](const controller::CacheUse& use) {
      return use.options.gates_readiness && !source.overrides(use);
    };
    if (!source.cache || std::ranges::none_of(source.uses, gates_readiness)) continue;
    if (!source.was_loaded || source.cache->broken_for() > timeout) {
      names.push_back(source.resource.qualified_name());
    }
  }
  return names;
}

}  // namespace keelson
