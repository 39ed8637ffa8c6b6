#pragma once

#include <functional>
#include <string>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/command/command.h"
#include "keelson/controller/runtime.h"

namespace keelson {

// What every long-running program can be told. A plain value.
struct ManagerOptions {
  // The field manager, the source of Events and the Lease's name.
  std::string name = "keelson";
  std::string kubeconfig;
  std::string context;
  // For /healthz, /readyz and /metrics. Empty serves none.
  std::string status_addr = ":9102";
  std::string log_level = "info";
  std::string log_format = "plain";
  union {
    // /readyz fails once a watch has been broken this long.
    Duration watch_failure_timeout = 60s;
    // An earlier name of the same field.
    Duration watch_patience;
  };
  Duration shutdown_timeout = 20s;

  bool dry_run = false;
  // Exit once there is nothing left to do.
  bool once = false;
  Duration resync_period = 10h;
  bool leader_elect = false;
  // Empty means `name`, and the context's or the Pod's namespace.
  std::string leader_elect_name;
  std::string leader_elect_namespace;
  Duration lease_duration = 15s;
  Duration renew_deadline = 10s;
  Duration retry_period = 2s;
  // As ClientOptions::protobuf.
  bool protobuf = false;

  // No flag is bound to these four.
  // The API server's URL, in place of the kubeconfig's.
  std::string server;
  // Also keep the metrics `workqueue_*`, `rest_client_*` and `leader_election_*`, as Kubernetes'
  // own components do.
  bool kubernetes_metrics = false;
  // See RuntimeOptions::divert.
  decltype(RuntimeOptions::divert) divert;
  // Record the Event `LeaderElection` on winning the Lease, as Kubernetes' own components do.
  bool leader_election_event = false;
  // Finds the cluster as ClusterConfig::load_as_kubectl() does.
  bool as_kubectl = false;

  // These options for a command that a person types to ask what the controllers would do. It runs
  // them once, quietly and on kubectl's cluster, and gives each decision to `hear`.
  ManagerOptions for_inspection(decltype(divert) hear) const;

  // Flags bound to these fields: those down to `shutdown_timeout`, or all of them.
  std::vector<Flag> process_flags();
  std::vector<Flag> flags();
};

// A running program, as its set-up function sees it. One loop.
class Manager {
 public:
  using OneLoop = void;
  using SetUp = std::function<Task<Result<>>(Manager*)>;

  // Connects, calls `set_up`, and runs until SIGTERM or SIGINT, which give 0. It fails on bad
  // options, when `set_up` or a spawned task does, and when the lease is lost.
  //
  // Controllers start once `set_up` has ended and, with `leader_elect`, the lease is held. To stop,
  // it turns unready, lets the controllers finish, runs what on_stop() was given, cancels the
  // spawned tasks and releases the lease.
  static Result<int> run(const ManagerOptions& options, const SetUp& set_up);

  const ManagerOptions& options() const;
  const ClusterConfig& config() const;
  const Client& client() const;
  Runtime& runtime();

  // Runs on every replica until the program stops. An error stops it.
  void spawn(Task<Result<>> task);
  // Ends once this replica may write: at once without `leader_elect`.
  Task<> leading();
  // Whether it may write at this moment. For RuntimeOptions::may_write of a further Runtime.
  bool may_write() const;
  // Adds a readiness check. While it gives false, /readyz fails and lists its name.
  void add_readiness(std::string name, std::function<bool()> is_ready);
  // What keeps /readyz from passing, for a program that serves it on another address too.
  std::vector<std::string> unready() const;
  // Adds a task to run at shutdown, such as draining a server. These run in the order given, within
  // `shutdown_timeout`.
  void on_stop(Task<> task);

 private:
  struct State;
  explicit Manager(State* state) : state_(state) {}

  State* state_;
};

}  // namespace keelson
