#pragma once

#include <functional>
#include <memory>

#include "keelson/async/scope.h"
#include "keelson/controller/runtime.h"

#include "tests/simulation/users.h"

namespace keelson::simulation {

// The reasons of the checker's findings.
// The program changed or deleted what is not its own.
inline constexpr std::string_view kTrespass = "Trespass";
// It copied a value to where that was never allowed.
inline constexpr std::string_view kLeak = "Leak";
// It came to rest in another state than the model's.
inline constexpr std::string_view kWrongState = "WrongState";
// It did not stop writing, or a fresh start found something to write.
inline constexpr std::string_view kRestless = "Restless";
// A cache went back in time, or came to rest with other objects than the server's.
inline constexpr std::string_view kWrongCache = "WrongCache";

inline Error finding(std::string_view reason, const Object& about, std::string_view what) {
  return Error(fmt::format("{} {} {}", about.kind(), about.key().text(), what), reason);
}

// One life of the program, from its start to its crash. One loop.
struct Process {
  Process(const Client& with_client, RuntimeOptions options)
      : client(with_client), runtime(client, std::move(options)) {}

  void add(Controller controller) {
    if (tamper) tamper(controller);
    runtime.add(std::move(controller));
  }

  std::function<void(Controller&)> tamper;
  Client client;
  Runtime runtime;
  Scope tasks;
};

// A program, what its users do, and an independent statement of what it promises. One loop.
class Scenario {
 public:
  using Maker = std::unique_ptr<Scenario> (*)(Users*);

  virtual ~Scenario() = default;

  // Gives a new process its caches and controllers.
  virtual void wire(Process& process) = 0;
  // One thing that a user does.
  virtual void edit() = 0;
  // Sees every commit, and checks the program's.
  virtual Result<> observe(const Commit& commit) = 0;
  // Checks the cluster once it is at rest.
  virtual Result<> check_rest() = 0;
  // Gives a function that takes its knowledge back to this moment, for when the store goes back.
  virtual std::function<void()> back_up() = 0;
  // Whether a restore, or a write that outlived its sender, has left what by design only a start
  // clears up.
  virtual bool awaits_restart() { return false; }
};

template <class Model>
std::function<void()> backup_of(Model* model) {
  return [model, then = *model] { *model = then; };
}

std::unique_ptr<Scenario> make_daemon_sets(Users* users);
std::unique_ptr<Scenario> make_deployments(Users* users);
std::unique_ptr<Scenario> make_endpoints(Users* users);
// The garbage collector and the namespace controller.
std::unique_ptr<Scenario> make_garbage(Users* users);
// Pod garbage collection, disruption budgets, service accounts and the root CA.
std::unique_ptr<Scenario> make_housekeeping(Users* users);
// Jobs, CronJobs and the time to live of finished Jobs.
std::unique_ptr<Scenario> make_jobs(Users* users);
std::unique_ptr<Scenario> make_policies(Users* users);
std::unique_ptr<Scenario> make_replica_sets(Users* users);
std::unique_ptr<Scenario> make_replication(Users* users);
std::unique_ptr<Scenario> make_replication_controllers(Users* users);
std::unique_ptr<Scenario> make_stateful_sets(Users* users);
// The tutorial's operator.
std::unique_ptr<Scenario> make_sites(Users* users);

}  // namespace keelson::simulation
