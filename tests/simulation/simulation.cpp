#include "tests/simulation/simulation.h"

#include "keelson/async/loop.h"
#include "keelson/base/backoff.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "tests/simulation/network.h"
#include "tests/simulation/reads.h"

namespace keelson::simulation {
namespace {

// Longer than any retry, stall or pause. There is no resync, which would hide a missed change.
constexpr Duration kRest = 6min;
constexpr Duration kLongestRecovery = 30min;
constexpr std::size_t kMostWrites = 3000;
constexpr Duration kFreshStart = 5s;

std::string describe(const Commit& commit) {
  const Object& object = commit.latest();
  const Value& before = commit.before ? commit.before->value() : Value::map();
  return fmt::format(
      "{} {} {} {} {}", std::array{"user", "program", "cluster"}[static_cast<int>(commit.actor)],
      commit.after ? (commit.before ? "changes" : "creates") : "deletes", object.kind(),
      object.key().text(), commit.after ? to_json(diff_merge_patch(before, object.value())) : "");
}

// Its serial number is random, and a seed's trace must be the same each time.
std::string without_certificate(std::string_view line) {
  constexpr std::string_view kField = R"("certificate":")";
  const std::size_t field = line.find(kField);
  if (field == std::string_view::npos) return std::string(line);
  const std::size_t start = field + kField.size();
  return std::string(line).replace(start, line.find('"', start) - start, "...");
}

std::int64_t number_of(const Object& object) {
  return parse_integer(object.resource_version()).value_or(0);
}

Object as_watched(const Cache& cache, const Object& object) {
  if (!cache.options().query.metadata_only) return object;
  return identity_of(object).with({"metadata"}, object.metadata());
}

Result<> check_cache(const Cache& cache, const Objects& stored) {
  const Snapshot snapshot = cache.snapshot();
  for (const auto& [key, object] : stored) {
    if (matches(cache.options().query, object) && snapshot.get(key) == nullptr) {
      return finding(kWrongCache, object, "is missing from the cache");
    }
  }
  for (const auto& [key, cached] : snapshot.objects()) {
    const Object* object = stored.find(key);
    // A restore gives out versions again, so only the content can tell.
    if (object == nullptr || cache.options().project(as_watched(cache, *object)) != cached) {
      return finding(kWrongCache, cached, "is stale in the cache");
    }
  }
  return {};
}

class Run {
 public:
  explicit Run(const RunOptions* options)
      : options_(*options),
        dice_(options->seed),
        store_([this](const Commit& commit) { observe(commit); }),
        users_(&store_, &dice_) {
    seed_random(dice_.next());
    const ServerOptions server{.streams_lists = dice_.percent(75),
                               .largest_page = dice_.one_of<std::size_t>({2, 500}),
                               .lags = dice_.percent(50)};
    network_ = std::make_shared<Network>(
        std::make_shared<FakeServer>(&store_, server), &store_, &dice_,
        [this](const http::Request& request, int status) { hear(request, status); });
    users_.network = network_.get();
    scenario_ = options_.scenario(&users_);
    for (const Commit& commit : std::exchange(early_commits_, {})) observe(commit);
  }

  Task<Outcome> play() {
    Scope background;
    background.spawn(store_.keep_house(
        [this, longest = dice_.one_of<Duration>({20ms, 2s})] { return dice_.up_to(longest); }));
    background.spawn(supervise());
    co_await suffer();
    co_await recover();
    if (outcome_.verdict && (network_->has_outlived_a_sender() || outcome_.restores > 0) &&
        scenario_->awaits_restart()) {
      start();
      co_await recover();
    }
    if (outcome_.verdict) keep_if_failed(check_caches());
    if (outcome_.verdict) keep_if_failed(scenario_->check_rest());
    if (outcome_.verdict) co_await start_afresh();
    co_return std::move(outcome_);
  }

 private:
  Task<> suffer() {
    if (!options_.crash_after) {
      network_->set_faults(Faults::choose(dice_));
      crash_rate_ = dice_.one_of<std::size_t>({0, 0, 0, 5, 5, 25, 25, 100});
    }
    const auto pace = dice_.one_of<Duration>({100ms, 2s, 30s});
    const std::size_t edits = 5 + dice_.below(30);
    const bool restores = dice_.percent(30) && options_.may_restore && !options_.crash_after;
    const std::size_t restore_before = 1 + dice_.below(edits - 1);
    const std::size_t back_up_before = dice_.below(restore_before);
    std::function<void()> go_back;
    for (std::size_t edit = 0; edit < edits && outcome_.verdict; ++edit) {
      // Races are rare by chance, so many edits wait for the program to be in the middle of work.
      if (dice_.percent(40)) co_await heard_.wait_until(now() + 2s);
      co_await sleep_for(dice_.up_to(dice_.percent(40) ? 20ms : pace));
      if (restores && edit == back_up_before) go_back = back_up();
      if (restores && edit == restore_before) co_await restore(go_back);
      scenario_->edit();
      if (dice_.percent(crash_rate_ / 5)) crash();
    }
    users_.release_holds();
    co_await sleep_for(dice_.up_to(pace));
    network_->set_faults({});
    crash_rate_ = 0;
    note("faults stop");
  }

  std::function<void()> back_up() {
    note("backup");
    return [this, of_store = store_.back_up(), restore_model = scenario_->back_up()] {
      store_.restore(of_store);
      restore_model();
    };
  }

  // Users may reach the restored cluster before the program does, and take it past the version that
  // the program last saw.
  Task<> restore(std::function<void()> go_back) {
    const std::int64_t lost_version = store_.version();
    network_->go_down();
    go_back();
    ++outcome_.restores;
    note(fmt::format("restore from version {} to {}", lost_version, store_.version()));
    co_await sleep_for(5s + dice_.up_to(2min));
    if (dice_.percent(60)) {
      for (std::size_t edits = dice_.below(8); edits > 0; --edits) scenario_->edit();
      store_.skip_to(lost_version + static_cast<std::int64_t>(dice_.below(3)));
    }
    network_->come_up();
    note("the server is back");
  }

  Task<> recover() {
    const Instant calm = last_activity_ = now();
    while (outcome_.verdict && now() < last_activity_ + kRest) {
      if (now() > calm + kLongestRecovery)
        keep_if_failed(restless("long after the faults stopped"));
      co_await failed_.wait_until(last_activity_ + kRest);
    }
  }

  Task<> start_afresh() {
    const std::size_t before = attempts_ + outcome_.writes;
    start();
    co_await sleep_for(kFreshStart);
    if (attempts_ + outcome_.writes > before) keep_if_failed(restless("after a fresh start"));
    keep_if_failed(check_caches());
  }

  Task<> supervise() {
    while (true) {
      start();
      while (!must_crash_) co_await crashed_.wait();
      process_.reset();
      ++outcome_.crashes;
      note("crash");
      co_await sleep_for(dice_.up_to(5s));
      must_crash_ = false;
    }
  }

  void start() {
    note("start");
    process_.reset();
    const Client client(options_.wrap ? options_.wrap(network_) : network_);
    process_.emplace(client, RuntimeOptions{.resync_period = 0s,
                                            .clock = wall_time,
                                            .whole_object_bytes =
                                                dice_.one_of<std::size_t>({0, 4096, 1U << 20U})});
    process_->tamper = options_.tamper;
    scenario_->wire(*process_);
    for (const Kind& kind : served_kinds()) {
      // A wider cache that takes the place of another counts its lists anew.
      process_->runtime.listen(
          kind.resource,
          [this, &kind, lists = std::pair<std::size_t, FieldMask>()](auto changes) mutable {
            const Cache& cache = *process_->runtime.cache(kind.resource);
            const std::pair now_listed(cache.lists(), cache.options().fields);
            check_order(changes, std::exchange(lists, now_listed) != now_listed);
          });
    }
    process_->runtime.start();
  }

  void crash() {
    must_crash_ = true;
    crashed_.notify();
  }

  void observe(const Commit& commit) {
    if (!scenario_) {
      early_commits_.push_back(commit);
      return;
    }
    if (commit.latest().kind() == "Event") return;
    if (options_.keeps_trace) note(describe(commit));
    // Kubelets go on renewing their Leases in a cluster at rest.
    if (commit.latest().kind() != "Lease") last_activity_ = now();
    keep_if_failed(scenario_->observe(commit));
    if (commit.actor != Actor::program) return;
    if (++outcome_.writes == options_.crash_after || dice_.percent(crash_rate_)) crash();
  }

  // A write that is refused, or that changes nothing, is not rest either.
  void hear(const http::Request& request, int status) {
    if (options_.keeps_trace) {
      note(fmt::format("  {} {} {} {}", status, request.method, request.target, request.body));
    }
    heard_.notify();
    if (request.method == "GET" || request.target.contains("/events")) return;
    if (request.target.contains("/subjectaccessreviews")) return;
    last_activity_ = now();
    last_attempt_ = request.method + " " + request.target;
    // Only the server can tell a fresh process that an apply changes nothing.
    if (request.headers.get("content-type") != "application/apply-patch+yaml") ++attempts_;
    if (attempts_ + outcome_.writes > kMostWrites) keep_if_failed(restless("without end"));
  }

  // A list may report an object at the version that it had, and after a restore at an older one.
  void check_order(std::span<const Change> changes, bool is_list) {
    for (const Change& change : changes) {
      if (!change.before || !change.after) continue;
      const std::int64_t step = number_of(*change.after) - number_of(*change.before);
      if (is_list ? step < 0 && outcome_.restores == 0 : step <= 0) {
        keep_if_failed(finding(kWrongCache, *change.after, "went back in time"));
      }
    }
  }

  Result<> check_caches() {
    for (const Kind& kind : served_kinds()) {
      const Cache* cache = process_->runtime.cache(kind.resource);
      // A renewal may be on its way at any time.
      if (cache == nullptr || kind.resource == resources::leases()) continue;
      KEELSON_CHECK(check_cache(*cache, store_.all(kind.resource)));
    }
    return {};
  }

  Error restless(std::string_view when) const {
    return Error(fmt::format("it writes {}: {}", when, last_attempt_), kRestless);
  }

  void keep_if_failed(Result<> verdict) {
    if (verdict || !outcome_.verdict) return;
    note("FOUND: " + verdict.error().message());
    outcome_.verdict = std::move(verdict);
    failed_.notify();
  }

  void note(std::string_view line) {
    if (!options_.keeps_trace || !outcome_.verdict) return;
    outcome_.trace +=
        fmt::format("{:14.9f} {}\n", to_seconds(now() - began_), without_certificate(line));
  }

  const RunOptions& options_;
  Instant began_ = now();
  Outcome outcome_;
  Signal failed_;
  Signal heard_;
  Dice dice_;
  Store store_;
  Users users_;
  // Those that the scenario makes before it can hear of them.
  std::vector<Commit> early_commits_;
  std::unique_ptr<Scenario> scenario_;
  std::shared_ptr<Network> network_;

  // In percent of the program's writes.
  std::size_t crash_rate_ = 0;
  bool must_crash_ = false;
  Signal crashed_;
  std::size_t attempts_ = 0;
  std::string last_attempt_;
  Instant last_activity_;
  std::optional<Process> process_;
};

}  // namespace

Outcome simulate(const RunOptions& options) {
  Loop loop(Loop::Time::simulated);
  Run run(&options);
  return loop.run(run.play());
}

}  // namespace keelson::simulation
