#include "src/controller/runner.h"

#include <algorithm>

#include "keelson/base/backoff.h"
#include "keelson/base/log.h"

#include "src/controller/executor.h"

namespace keelson::controller {
namespace {

constexpr int kKeysPerTurn = 16;
constexpr Duration kFirstRetry = 5ms;
constexpr Duration kLongestRetry = 5min;
constexpr Duration kBetweenRetries = 20ms;
constexpr int kRetryBurst = 100;
// Together they take a third of a second.
constexpr std::uint32_t kQuickRetries = 6;
// From here on retries are ten seconds apart, and each is logged.
constexpr std::uint32_t kSlowRetries = 12;
constexpr Duration kCacheTimeout = 1min;
// Two writers that undo each other slow down to this, after so many rounds.
constexpr std::uint32_t kFreeStreak = 10;
constexpr Duration kSlowestStreak = 1s;
// A run that writes nothing does not end a streak: the other writer may just be slower.
constexpr Duration kStreakEndsAfter = 2 * kSlowestStreak;
// Longer than a server works on a request, and than a watch may be silent.
constexpr Duration kLongestDoubt = 10min;

Duration doubled(Duration first, std::uint32_t times, Duration longest) {
  return std::min(first * (std::int64_t{1} << std::min(times, 30U)), longest);
}

// The cache was behind, which its next event mends.
bool is_from_stale_read(const Error& error) {
  return error.code() == 409 || error.code() == 404 || error.reason() == "NamespaceTerminating";
}

bool may_have_happened(const Error& error) {
  return error.code() >= 500 || (error.code() == 0 && error.reason() != "Unsent");
}

metrics::Counter runs_of(const Controller& controller, std::string_view result) {
  return {"keelson_reconciles_total",
          "Runs of a reconciler, with their writes.",
          {{"controller", controller.name}, {"result", result}}};
}

}  // namespace

Runner::Runner(SharedState* shared, Controller controller)
    : shared_(shared),
      controller_(std::move(controller)),
      source_(&shared->sources.of(controller_.resource)),
      queue_(controller_.batch_period),
      triggers_(shared, &queue_),
      successes_(runs_of(controller_, "ok")),
      errors_(runs_of(controller_, "error")),
      seconds_("keelson_reconcile_seconds", "Time to decide on one key, without its writes.",
               {{"controller", name()}}),
      depth_("keelson_queue_depth", "Keys that wait for their turn.", {{"controller", name()}}),
      failing_("keelson_failing_keys", "Keys whose last run failed.", {{"controller", name()}}) {}

Runner::~Runner() { failing_.set(0); }

void Runner::add_trigger(Trigger trigger) {
  triggers_.add(std::move(trigger));
  if (is_started_) triggers_.catch_up();
}

void Runner::changed(const Source& source, const Change& change, bool is_material,
                     bool is_first_list) {
  if (!is_started_) return;
  const auto priority = is_first_list ? Queue::Priority::background : Queue::Priority::urgent;
  if (&source == source_ && is_material) {
    const Key& key = change.latest().key();
    const bool is_key = queue_.find(key) != nullptr ||
                        (change.before && is_wanted(&*change.before)) ||
                        (change.after && is_wanted(&*change.after));
    if (is_key) queue_.wake(queue_.work_for(key), priority);
  }
  triggers_.changed(source, change, priority);
}

void Runner::state_changed(const Source& source) {
  queue_.wake_readers_of(source.bit());
  if (source.is_loaded()) triggers_.retry();
}

void Runner::start() {
  if (std::exchange(is_started_, true)) return;
  for (const auto& [key, object] : source_->snapshot.objects()) {
    if (is_wanted(&object)) queue_.wake(queue_.work_for(key), Queue::Priority::background);
  }
  triggers_.catch_up();
  dispatching_.spawn(dispatch());
  if (shared_->options.resync_period > 0s) dispatching_.spawn(resync());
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

// A key that ran before the cache showed its last writes would make them again.
bool Runner::hold(Work& work) {
  std::erase_if(work.expected, [&](const Expectation& expected) {
    if (expected.is_met()) return true;
    if (now() < work.wrote_at + kCacheTimeout) return false;
    work.is_in_doubt = true;
    return expected.source->cache->broken_for() == 0s;
  });
  if (work.expected.empty() && now() >= work.not_before) return false;
  // An event usually wakes it sooner.
  queue_.wake_at(work, work.expected.empty() ? work.not_before : now() + 1s);
  work.is_held = true;
  queue_.done(work);
  return true;
}

void Runner::run(Work& work) {
  shared_->dependencies.forget(work);
  work.expected.shrink_to_fit();
  if (std::holds_alternative<AsyncReconciler>(controller_.reconcile)) {
    running_.spawn(run_async(&work));
    return;
  }
  const Instant began = now();
  const auto tracked = std::make_shared<TrackedView>(shared_, &work);
  View view(tracked);
  Result<Plan> plan;
  if (const auto* by_key = std::get_if<KeyReconciler>(&controller_.reconcile)) {
    plan = (*by_key)(work.key, view);
  } else if (const auto object = view.get(controller_.resource, work.key)) {
    plan = std::get<ObjectReconciler>(controller_.reconcile)(*object, view);
  }
  seconds_.observe(to_seconds(now() - began));
  conclude(work, tracked->close(), std::move(plan), subject_of(work));
}

Task<> Runner::run_async(Work* work) {
  const Instant began = now();
  const auto tracked = std::make_shared<TrackedView>(shared_, work);
  // Conditions describe the generation that the reconciler started from.
  std::optional<Object> subject = subject_of(*work);
  Result<Plan> plan = co_await std::get<AsyncReconciler>(controller_.reconcile)(
      work->key, View(tracked), shared_->client);
  seconds_.observe(to_seconds(now() - began));
  conclude(*work, tracked->close(), std::move(plan), std::move(subject));
}

std::optional<Object> Runner::subject_of(const Work& work) const {
  const Object* subject = source_->snapshot.get(work.key);
  return subject != nullptr ? std::optional(*subject) : std::nullopt;
}

void Runner::conclude(Work& work, TrackedView::Outcome read, Result<Plan> plan,
                      std::optional<Object> subject) {
  work.pinned = {};
  work.is_incomplete = read.is_incomplete;
  if (read.is_incomplete) {
    set_failures(work, 0);
    queue_.done(work);
    return;
  }
  if (!read.missing.empty()) {
    running_.spawn(fetch(&work, std::move(read)));
    return;
  }
  if (!plan) {
    fail(work, plan.error());
    return;
  }
  shared_->events.replace_warnings(work, plan->events());
  const bool has_writes = !plan->writes().empty() || !plan->conditions().empty();
  if (has_writes && !shared_->options.dry_run) {
    running_.spawn(execute(&work, *std::move(plan), std::move(subject)));
    return;
  }
  if (has_writes) Executor(shared_, &controller_, &work, std::move(subject)).print(*plan);
  if (!has_writes) work.last_printed = 0;
  succeed(work, *plan);
}

Task<> Runner::fetch(Work* work, TrackedView::Outcome read) {
  for (const auto& [source, cached] : read.missing) {
    const Result<Object> whole = co_await shared_->whole_objects.fetch(source, cached.key());
    if (!whole && whole.error().code() != 404) {
      fail(*work, whole.error());
      co_return;
    }
    if (whole) read.whole_objects.push_back(*whole);
    if (!whole || whole->resource_version() != cached.resource_version()) {
      work->expected.push_back(
          {.source = source, .object = whole.value_or(cached), .is_gone = !whole});
    }
  }
  work->pinned = std::move(read.whole_objects);
  if (!work->expected.empty()) slow_down(*work);
  queue_.done(*work);
  queue_.wake(*work, Queue::Priority::first);
}

Task<> Runner::execute(Work* work, Plan plan, std::optional<Object> subject) {
  Executor executor(shared_, &controller_, work, std::move(subject));
  const Result<> done = co_await executor.carry_out(plan);
  const bool has_changed_something = executor.has_changed_something();
  if (has_changed_something) {
    slow_down(*work);
    work->not_before = std::max(work->not_before, now() + controller_.batch_period);
  }
  if (!done) {
    // Time for the cache to show a write whose reply was lost.
    if (may_have_happened(done.error())) {
      work->not_before = now() + 1s;
      work->wrote_at = now();
      work->is_in_doubt = true;
    }
    fail(*work, done.error());
    co_return;
  }
  work->last_printed = 0;
  succeed(*work, plan);
  if (has_changed_something) queue_.wake(*work, Queue::Priority::first);
}

void Runner::slow_down(Work& work) {
  if (now() - std::exchange(work.wrote_at, now()) > kStreakEndsAfter) work.streak = 0;
  if (++work.streak > kFreeStreak) {
    work.not_before = now() + doubled(10ms, work.streak - kFreeStreak, kSlowestStreak);
  }
}

void Runner::succeed(Work& work, const Plan& plan) {
  successes_.add();
  // A dry run's writes never happen.
  const bool was_carried_out = !shared_->options.dry_run || plan.writes().empty();
  if (const auto& memory = plan.memory(); memory && was_carried_out) work.memory = *memory;
  set_failures(work, 0);
  for (const Event& event : plan.events()) {
    if (!event.is_warning && !shared_->options.dry_run) shared_->events.record(event);
  }
  if (const auto delay = plan.requeue_delay()) {
    queue_.wake_at(work, now() + std::clamp<Duration>(*delay, 1ms, 24h * 365));
  }
  queue_.done(work);
  if (plan.empty() && work.place == Work::Place::idle && !work.timer && source_->is_loaded() &&
      !is_wanted(source_->snapshot.get(work.key))) {
    retire(work);
  }
}

// Only a key that is kept hears of its own write arriving late, and can take it back.
void Runner::retire(Work& work) {
  if (work.is_in_doubt && now() < work.wrote_at + kLongestDoubt) {
    queue_.wake_at(work, work.wrote_at + kLongestDoubt);
    return;
  }
  shared_->dependencies.forget(work);
  queue_.forget(work);
}

void Runner::fail(Work& work, const Error& error) {
  errors_.add();
  Instant retry = now() + doubled(kFirstRetry, work.failures, kLongestRetry);
  set_failures(work, work.failures + 1);
  if (work.failures > kQuickRetries || !is_from_stale_read(error)) {
    // However many keys fail, their retries together stay within a rate.
    retries_spent_at_ =
        std::max(retries_spent_at_, now() - kRetryBurst * kBetweenRetries) + kBetweenRetries;
    retries_spent_at_ = std::min(retries_spent_at_, now() + kLongestRetry);
    retry = std::max(retry, retries_spent_at_);
    report(work, error);
  }
  queue_.wake_at(work, retry);
  queue_.done(work);
}

void Runner::report(Work& work, const Error& error) {
  if (error.reason() == "NamespaceTerminating") return;
  const std::size_t hash = std::hash<std::string>{}(error.message());
  if (std::exchange(work.last_printed, hash) == hash && work.failures < kSlowRetries) return;
  const auto subject = subject_of(work);
  // A server that does not answer takes no Event either.
  if (subject && (error.code() != 0 || error.reason().empty())) {
    shared_->events.record(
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
