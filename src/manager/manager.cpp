#include "keelson/manager/manager.h"

#include <csignal>
#include <deque>

#include "keelson/async/loop.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"

#include "src/manager/election.h"
#include "src/manager/options.h"
#include "src/manager/status.h"

namespace keelson {
namespace {

// Such as "10.0.0.1:6443". A user name and a password are left out.
std::string host_of(std::string_view url) {
  if (const std::size_t scheme = url.find("://"); scheme != std::string_view::npos)
    url.remove_prefix(scheme + 3);
  url = url.substr(0, url.find('/'));
  return std::string(url.substr(url.rfind('@') + 1));
}

}  // namespace

struct Manager::State {
  State(ManagerOptions with_options, ClusterConfig with_config, Client with_client)
      : options(std::move(with_options)),
        config(std::move(with_config)),
        client(std::move(with_client)),
        runtime(client, {.name = options.name,
                         .dry_run = options.dry_run,
                         .resync_period = options.resync_period,
                         .may_write = [this] { return may_write(); },
                         .workqueue_metrics = options.kubernetes_metrics,
                         .divert = options.divert}) {}

  bool may_write() const { return !is_out_of_time && (!election || election->is_leading()); }

  Task<Result<int>> live(const SetUp* set_up) {
    if (!options.status_addr.empty()) {
      KEELSON_CO_TRY(status,
                     manager::serve_status(options.status_addr, [this] { return unready(); }));
    }
    course.spawn(end_on_signal());
    course.spawn(begin(set_up));
    while (!outcome) co_await changed.wait();
    const Result<> result = *outcome;
    course.cancel();

    if (!co_await with_deadline(now() + options.shutdown_timeout, finish_work())) {
      log::warning("--shutdown-timeout has passed with work still in hand");
      // The next leader must not meet this one's writes, so those in flight get a moment to end.
      is_out_of_time = true;
      if (election) co_await with_deadline(now() + 2s, runtime.stop());
    }
    spawned.cancel();
    if (election) co_await election->resign(client);
    if (!result) co_return result.error();
    co_return 0;
  }

  Task<> begin(const SetUp* set_up) {
    if (const Result<> done = co_await (*set_up)(&handle); !done) {
      end(done);
      co_return;
    }
    is_set_up = true;
    constexpr std::string_view kLeading = "1 while this replica runs its controllers.";
    std::vector<metrics::Gauge> gauges = {{"keelson_leader", kLeading}};
    if (options.kubernetes_metrics && options.leader_elect) {
      gauges.push_back({"leader_election_master_status",
                        kLeading,
                        {{"name", options.leader_elect_name.empty() ? options.name
                                                                    : options.leader_elect_name}}});
    }
    // A dry run that took the Lease would stop the replica that does the work.
    if (options.leader_elect && !options.dry_run) {
      co_await election.emplace(options, config).won();
      log::info("holding the lease");
      course.spawn(end_on_loss(&*election));
      if (options.leader_election_event) course.spawn(announce(election->terms()));
    }
    for (const metrics::Gauge& gauge : gauges) gauge.set(1);
    is_leading = true;
    changed.notify();
    runtime.start();
    if (!options.once) co_return;
    const std::size_t failed = co_await runtime.settled();
    end(failed == 0 ? Result<>() : fail("{} objects or watches keep failing; see the log", failed));
  }

  // `kubectl describe` finds an Event by its object's UID.
  Task<> announce(manager::LeaseTerms terms) {
    const Result<Object> lease = co_await client.get(resources::leases(), terms.key);
    if (!lease) co_return;
    runtime.record({.about = *lease,
                    .reason = "LeaderElection",
                    .message = terms.identity + " became leader",
                    .is_warning = false});
  }

  Task<> end_on_signal() {
    co_await termination.requested();
    log::info("stopping");
    // A part of an inspection's answer would pass for the whole.
    end(options.divert && options.once ? fail("interrupted before all was read") : Result<>());
  }

  Task<> end_on_loss(manager::Election* held) {
    co_await held->lost();
    end(fail("the lease was lost, so another replica may be writing"));
  }

  Task<> end_on_error(Task<Result<>> task) {
    if (const Result<> done = co_await task; !done) end(done);
  }

  void end(const Result<>& result) {
    if (!outcome) outcome = result;
    changed.notify();
  }

  Task<> finish_work() {
    co_await runtime.stop();
    while (!last_tasks.empty()) {
      Task<> next = std::move(last_tasks.front());
      last_tasks.pop_front();
      co_await next;
    }
  }

  std::vector<std::string> unready() const {
    std::vector<std::string> names = runtime.unready(options.watch_failure_timeout);
    if (!is_set_up) names.emplace_back("starting");
    if (outcome) names.emplace_back("stopping");
    if (election && election->is_failing() && !election->is_leading()) names.emplace_back("lease");
    for (const auto& [name, is_ready] : readiness) {
      if (!is_ready()) names.push_back(name);
    }
    return names;
  }

  Termination termination;
  ManagerOptions options;
  ClusterConfig config;
  Client client;
  Manager handle{this};
  std::optional<manager::Election> election;
  Runtime runtime;
  std::vector<std::pair<std::string, std::function<bool()>>> readiness;
  std::deque<Task<>> last_tasks;
  bool is_set_up = false;
  bool is_leading = false;
  bool is_out_of_time = false;
  std::optional<Result<>> outcome;
  Signal changed;
  std::unique_ptr<http::Server> status;
  Scope spawned;
  Scope course;
};

ManagerOptions ManagerOptions::for_inspection(decltype(divert) hear) const {
  ManagerOptions options = *this;
  options.dry_run = options.once = options.as_kubectl = true;
  options.leader_elect = false;
  options.status_addr.clear();
  if (log_level == "info") options.log_level = "warn";
  options.divert = std::move(hear);
  return options;
}

Result<int> Manager::run(const ManagerOptions& options, const SetUp& set_up) {
  KEELSON_CHECK(manager::adopt(options));
  // A reader of the log that goes away must not end the process.
  std::signal(SIGPIPE, SIG_IGN);
  Loop loop;
  const auto load = options.as_kubectl ? &ClusterConfig::load_as_kubectl : &ClusterConfig::load;
  KEELSON_TRY(ClusterConfig config, load(options.kubeconfig, options.context));
  if (!options.server.empty()) config.connection.url = options.server;
  ClientOptions own{.name = options.name, .protobuf = options.protobuf};
  if (options.kubernetes_metrics) own.metrics_host = host_of(config.connection.url);
  KEELSON_TRY(Client client, Client::make(config, std::move(own)));
  State state(options, std::move(config), std::move(client));
  return loop.run(state.live(&set_up));
}

const ManagerOptions& Manager::options() const { return state_->options; }
const ClusterConfig& Manager::config() const { return state_->config; }
const Client& Manager::client() const { return state_->client; }
bool Manager::may_write() const { return state_->may_write(); }
std::vector<std::string> Manager::unready() const { return state_->unready(); }
Runtime& Manager::runtime() { return state_->runtime; }

void Manager::spawn(Task<Result<>> task) {
  state_->spawned.spawn(state_->end_on_error(std::move(task)));
}

Task<> Manager::leading() {
  while (state_->options.leader_elect && !state_->is_leading) co_await state_->changed.wait();
}

void Manager::add_readiness(std::string name, std::function<bool()> is_ready) {
  state_->readiness.emplace_back(std::move(name), std::move(is_ready));
}

void Manager::on_stop(Task<> task) { state_->last_tasks.push_back(std::move(task)); }

}  // namespace keelson
