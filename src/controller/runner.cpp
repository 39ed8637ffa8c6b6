#include "src/controller/runner.h"

#include <algorithm>
#include <array>

#include "keelson/base/backoff.h"
#include "keelson/base/log.h"

#include "src/controller/executor.h"

namespace keelson::controller {
namespace {

constexpr int kKeysPerTurn = 16;
// After this many failures the retries are at least ten seconds apart, so each is logged.
constexpr std::uint32_t kSlowRetries = 12;
// How late a write whose reply was lost may show in a cache. It is longer than a server works on a
// request, and than a watch may be silent.
constexpr Duration kLongestDoubt = 10min;

Instant time_after(Duration delay) { return now() + std::clamp<Duration>(delay, 1ms, 24h * 365); }

metrics::Counter runs_of(const Controller& controller, std::string_view result) {
  return {"keelson_reconciles_total",
          "Runs of a reconciler, with their writes.",
          {{"controller", controller.name}, {"result", result}}};
}

// A controller that names metadata.generation among its fields acts on a new spec at once.
bool skips_batch_period(const Controller& controller, const Resource& resource,
                        const Change& change) {
  if (controller.batch_period <= 0s || !change.after) return false;
  const Value& generation = change.after->metadata()["generation"];
  if (change.before && change.before->metadata()["generation"] == generation) return false;
  constexpr std::array<std::string_view, 2> kPath{"metadata", "generation"};
  return std::ranges::any_of(controller.caches, [&](const CacheOptions& cache) {
    return cache.query.resource == resource && cache.fields.covers(kPath) &&
           !cache.fields.covers(std::span(kPath).first(1));
  });
}

}  // namespace

Runner::Runner(SharedState* shared, Controller controller)
    : shared_(shared),
      controller_(std::move(controller)),
      source_(controller_.resource.plural.empty() ? nullptr
                                                  : &shared->sources.of(controller_.resource)),
      identity_(&shared->identity_for(controller_.client)),
      queue_(controller_.batch_period),
      triggers_(shared, &queue_, controller_.input_triggers),
      successes_(runs_of(controller_, "ok")),
      errors_(runs_of(controller_, "error")),
      seconds_("keelson_reconcile_seconds", "Time to decide on one key, without its writes.",
               {{"controller", name()}}),
      depth_("keelson_queue_depth", "Keys that wait for their turn.", {{"controller", name()}}),
      failing_("keelson_failing_keys", "Keys whose last run failed.", {{"controller", name()}}) {
  if (shared->options.workqueue_metrics)
    queue_.measure_as(controller_.workqueue_name.empty() ? name() : controller_.workqueue_name);
}

Runner::~Runner() {
  dispatching_.cancel();
  running_.cancel();
  for (auto& [id, work] : queue_.works()) {
    set_failures(work, 0);
    shared_->dependencies.forget(work);
    shared_->events.replace_warnings(identity_->events, work, {});
  }
  depth_.set(0);
}

void Runner::update(const Controller& controller) {
  const std::vector<const Source*> before = std::exchange(more_sources_, {});
  for (const Resource& resource : controller.more_resources) {
    const Source* source = &shared_->sources.of(resource);
    if (source == source_) continue;
    more_sources_.push_back(source);
    if (is_started_ && std::ranges::count(before, source) == 0) wake_objects_of(*source);
  }
  // The keys of a resource that has gone are forgotten when their turn comes.
  for (const Source* source : before) {
    if (std::ranges::count(more_sources_, source) > 0) continue;
    for (auto& [id, work] : queue_.works()) {
      if (work.source == source) queue_.wake(work, Queue::Priority::background);
    }
  }
  triggers_.update(controller.triggers);
  if (is_started_) triggers_.catch_up();
}

void Runner::add_trigger(Trigger trigger) {
  triggers_.add(std::move(trigger));
  if (is_started_) triggers_.catch_up();
}

void Runner::changed(const Source& source, const Change& change, const Audience& audience,
                     bool is_first_list) {
  if (!is_started_) return;
  const auto priority = is_first_list ? Queue::Priority::background : Queue::Priority::urgent;
  const bool is_own = &source == source_;
  const bool is_affected = audience.includes(&queue_);
  if (is_affected && (is_own || std::ranges::count(more_sources_, &source) > 0)) {
    const Key& key = change.latest().key();
    const Source* named = is_own ? nullptr : &source;
    const bool is_key = queue_.find(key, named) != nullptr ||
                        (change.before && is_wanted(&*change.before)) ||
                        (change.after && is_wanted(&*change.after));
    if (is_key) {
      Work& work = queue_.work_for(key, named);
      queue_.wake(work, priority);
      if (!is_first_list && skips_batch_period(controller_, source.resource, change)) {
        work.has_new_generation = true;
        queue_.wake_at(work, now());
      }
    }
  }
  // A projection function declares no fields, so triggers see every change that it lets through.
  if (is_affected || source.cache->options().projection)
    triggers_.changed(source, change, priority);
}

void Runner::state_changed(const Source& source) {
  queue_.wake_readers_of(source.bit());
  if (is_started_ && source.is_loaded()) triggers_.retry();
}

void Runner::forget_history() {
  for (auto& [id, work] : queue_.works()) {
    work.memory = {};
    work.has_lost_memory = work.place == Work::Place::running;
    forget_lost_writes(work);
    work.applied.clear();
    work.pinned.clear();
  }
  queue_.wake_all();
}

void Runner::stop() {
  dispatching_.cancel();
  is_started_ = false;
}

void Runner::start() {
  if (std::exchange(is_started_, true)) return;
  if (source_ != nullptr) wake_objects_of(*source_);
  for (const Source* source : more_sources_) wake_objects_of(*source);
  triggers_.catch_up();
  dispatching_.spawn(dispatch());
  if (shared_->options.resync_period > 0s) dispatching_.spawn(resync());
}

void Runner::wake_objects_of(const Source& source) {
  for (const auto& [key, object] : source.snapshot.objects()) {
    if (!is_wanted(&object)) continue;
    queue_.wake(queue_.work_for(key, &source != source_ ? &source : nullptr),
                Queue::Priority::background);
  }
}

std::optional<std::size_t> Runner::failed_when_settled() const {
  if (queue_.waiting() > 0 || running_.size() > 0) return std::nullopt;
  std::size_t failed = 0;
  for (const auto& [key, work] : queue_.works()) {
    const bool has_given_up = work.failures > kQuickRetries;
    if (!has_given_up && (work.is_held || work.failures > 0)) return std::nullopt;
    if (has_given_up || work.is_incomplete) ++failed;
  }
  return failed;
}

Task<> Runner::dispatch() {
  for (int taken = 1;; ++taken) {
    const bool has_room = running_.size() < std::max<std::size_t>(controller_.concurrency, 1);
    Work* work = has_room ? queue_.take() : nullptr;
    if (work != nullptr && !hold(*work)) run(*work);
    if (work != nullptr && taken < kKeysPerTurn) continue;
    taken = 0;
    depth_.set(static_cast<double>(queue_.waiting()));
    if (work != nullptr) {
      co_await yield();
    } else {
      co_await queue_.changed(has_room);
    }
  }
}

Task<> Runner::resync() {
  while (true) {
    co_await sleep_for(jittered(shared_->options.resync_period, 0.1));
    queue_.wake_all();
  }
}

bool Runner::is_wanted(const Object* object) const {
  return object != nullptr && (!controller_.wanted || controller_.wanted(*object));
}

// Puts the key back if it is too early for it to run, and gives whether it did.
bool Runner::hold(Work& work) {
  const Instant earliest =
      work.has_new_generation ? work.not_before : std::max(work.not_before, work.batched_until);
  if (!awaits_caches(work) && now() >= earliest) return false;
  // The watch event of its write usually wakes it sooner than this timer.
  queue_.wake_at(work, work.expected.empty() ? earliest : now() + 1s);
  work.is_held = true;
  queue_.done(work);
  return true;
}

void Runner::run(Work& work) {
  shared_->dependencies.forget(work);
  work.has_new_generation = false;
  work.expected.shrink_to_fit();
  work.has_lost_memory = false;
  // A rollout looks like a fight with another writer, and a limit of requests bounds a real one.
  if (controller_.client && controller_.client->qps > 0) work.streak = 0;
  const Source* source = source_of(work);
  if (work.source != nullptr && std::ranges::count(more_sources_, work.source) == 0) {
    set_failures(work, 0);
    shared_->events.replace_warnings(identity_->events, work, {});
    queue_.done(work);
    queue_.forget(work);
    return;
  }
  if (std::holds_alternative<AsyncReconciler>(controller_.reconcile)) {
    running_.spawn(run_async(&work));
    return;
  }
  const Instant began = now();
  const auto tracked = std::make_shared<TrackedView>(shared_, &work, source);
  View view(tracked);
  Result<Plan> plan;
  if (const auto* by_key = std::get_if<KeyReconciler>(&controller_.reconcile)) {
    plan = (*by_key)(work.key, view);
  } else if (source == nullptr) {
    plan = keelson::fail("an ObjectReconciler needs a resource");
  } else if (const auto object = view.get(source->resource, work.key)) {
    plan = std::get<ObjectReconciler>(controller_.reconcile)(*object, view);
  }
  seconds_.observe(to_seconds(now() - began));
  conclude(work, tracked->close(), std::move(plan), nullptr);
}

Task<> Runner::run_async(Work* work) {
  const Instant began = now();
  // The executor is made first, since conditions describe the generation that the reconciler saw.
  std::unique_ptr<Executor> executor = executor_for(*work);
  const auto tracked =
      std::make_shared<TrackedView>(shared_, work, source_of(*work), executor.get());
  Result<Plan> plan = co_await std::get<AsyncReconciler>(controller_.reconcile)(
      work->key, View(tracked), identity_->client);
  seconds_.observe(to_seconds(now() - began));
  conclude(*work, tracked->close(), std::move(plan), std::move(executor));
}

std::optional<Object> Runner::subject_of(const Work& work) const {
  const Source* source = source_of(work);
  const Object* subject = source != nullptr ? source->snapshot.get(work.key) : nullptr;
  return subject != nullptr ? std::optional(*subject) : std::nullopt;
}

std::unique_ptr<Executor> Runner::executor_for(Work& work) {
  return std::make_unique<Executor>(shared_, Executor::Options{.name = name(),
                                                               .quiet = controller_.quiet,
                                                               .identity = identity_,
                                                               .work = &work,
                                                               .subject = subject_of(work)});
}

// Acts on what a reconciler gave: carries its plan out, fetches what it lacked, or retries it.
void Runner::conclude(Work& work, TrackedView::Outcome read, Result<Plan> plan,
                      std::unique_ptr<Executor> executor) {
  work.pinned = {};
  work.is_incomplete = read.is_incomplete;
  if (shared_->options.divert && !read.is_incomplete && read.missing.empty()) {
    const Source* source = source_of(work);
    if (plan && !read.diverted.empty()) plan = read.diverted.finally(*plan);
    shared_->options.divert(name(), source != nullptr ? source->resource : Resource(), work.key,
                            std::exchange(plan, Plan()));
  }
  const bool is_decided = !read.is_incomplete && read.missing.empty() && plan;
  const bool has_writes = is_decided && (!plan->writes().empty() || !plan->conditions().empty());
  if (is_decided) shared_->events.replace_warnings(identity_->events, work, plan->events());
  if (has_writes || (is_decided && executor && !executor->printout().empty())) {
    if (!executor) executor = executor_for(work);
    executor->offer(std::move(read.whole_objects));
    running_.spawn(execute(&work, *std::move(plan), std::move(executor)));
    return;
  }
  if (executor) note_writes(work, *executor, controller_.batch_period);
  if (read.is_incomplete) {
    set_failures(work, 0);
    queue_.done(work);
  } else if (!read.missing.empty()) {
    running_.spawn(fetch(&work, std::move(read)));
  } else if (!plan) {
    fail(work, plan.error());
  } else {
    work.last_printed = 0;
    succeed(work, *plan);
  }
}

Task<> Runner::fetch(Work* work, TrackedView::Outcome read) {
  for (const auto& [source, cached] : read.missing) {
    const Result<std::optional<Object>> live = co_await shared_->live.get(
        identity_->client, source->resource, cached.key(), LiveReader::Freshness::in_flight);
    if (!live) {
      fail(*work, live.error());
      co_return;
    }
    const std::optional<Object>& whole = *live;
    if (whole) read.whole_objects.push_back(shared_->whole_objects.keep(*source, *whole));
    // The key waits until the cache has caught up with what the server said.
    if (!whole) {
      work->expected.push_back({source, cached, Expectation::Outcome::outdated});
    } else if (whole->resource_version() != cached.resource_version()) {
      work->expected.push_back({source, identity_of(*whole)});
    }
  }
  if (!work->has_lost_memory) work->pinned = std::move(read.whole_objects);
  if (!work->expected.empty()) count_writing_run(*work);
  work->woken_by.clear();
  queue_.done(*work);
  queue_.wake(*work, Queue::Priority::first);
}

Task<> Runner::execute(Work* work, Plan plan, std::unique_ptr<Executor> executor) {
  const Result<> done = co_await executor->carry_out(plan);
  note_writes(*work, *executor, controller_.batch_period);
  if (!done) {
    if (const auto delay = plan.final_requeue_delay()) queue_.wake_at(*work, time_after(*delay));
    fail(*work, done.error(), executor.get());
    co_return;
  }
  // A dry run's plan stays the same from run to run, and is printed only once.
  const std::string& lines = executor->printout();
  const std::size_t hash = lines.empty() ? 0 : std::hash<std::string>{}(lines);
  if (std::exchange(work->last_printed, hash) != hash && hash != 0) print_dry_run(lines);
  succeed(*work, plan);
  if (!executor->changed().empty()) queue_.wake(*work, Queue::Priority::first);
}

void Runner::succeed(Work& work, const Plan& plan) {
  successes_.add();
  // A dry run's writes never happen.
  const bool was_carried_out = !shared_->options.dry_run || plan.writes().empty();
  if (const auto& memory = plan.memory(); memory && was_carried_out && !work.has_lost_memory)
    work.memory = *memory;
  set_failures(work, 0);
  work.last_failure.reset();
  for (const Event& event : plan.events()) {
    if (!event.is_warning && !shared_->options.dry_run)
      shared_->events.record(identity_->events, event);
  }
  if (std::optional<Duration> delay = plan.requeue_delay()) {
    // A plan that asks to go on at once from its writes would make a dry run spin.
    if (!was_carried_out) delay = std::max<Duration>(*delay, 1s);
    queue_.wake_at(work, time_after(*delay));
    work.batched_until = std::min(work.batched_until, time_after(*delay));
  }
  queue_.done(work);
  const Source* source = source_of(work);
  const bool is_wanted_still =
      source != nullptr && (!source->is_loaded() || is_wanted(source->snapshot.get(work.key)));
  if (plan.empty() && plan.waits().empty() && work.place == Work::Place::idle && !work.timer &&
      !is_wanted_still && work.sources_awaited == 0 && work.expected.empty()) {
    retire(work);
  }
}

// A key whose write may still arrive is kept for a while, so that it can see that and undo it.
void Runner::retire(Work& work) {
  if (work.is_in_doubt && now() < work.wrote_at + kLongestDoubt) {
    queue_.wake_at(work, work.wrote_at + kLongestDoubt);
    return;
  }
  shared_->dependencies.forget(work);
  queue_.forget(work);
}

void Runner::fail(Work& work, const Error& error, const Executor* executor) {
  errors_.add();
  queue_.count_retry();
  const std::optional<Failure> of_write = executor != nullptr ? executor->failure() : std::nullopt;
  work.last_failure = std::make_unique<const Failure>(of_write.value_or(Failure{.error = error}));
  Instant retry = now() + retry_delay(work.failures);
  set_failures(work, work.failures + 1);
  if (work.failures > kQuickRetries || !is_from_stale_read(error)) {
    retry = std::max(retry, retries_.reserve());
    const bool is_reported =
        of_write && executor->has_reported_failure() && !is_from_stale_read(error);
    if (!is_reported) report(work, error);
  }
  queue_.wake_at(work, retry);
  queue_.done(work);
}

void Runner::report(Work& work, const Error& error) {
  if (error.reason() == "NamespaceTerminating") return;
  const std::size_t hash = std::hash<std::string>{}(error.message());
  if (std::exchange(work.last_printed, hash) == hash && work.failures < kSlowRetries) return;
  const auto subject = subject_of(work);
  // An Event cannot be written to a server that does not answer, so that failure is only logged.
  if (subject && (error.code() != 0 || error.reason().empty())) {
    shared_->events.record(
        identity_->events,
        {.about = *subject, .reason = controller_.failure_reason, .message = error.message()});
  } else {
    log::warning(error.message(), {{"controller", name()}, {"key", work.key.text()}});
  }
}

void Runner::set_failures(Work& work, std::uint32_t failures) {
  if ((work.failures == 0) != (failures == 0)) failing_.add(failures > 0 ? 1 : -1);
  work.failures = failures;
}

}  // namespace keelson::controller
