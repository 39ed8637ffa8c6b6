#pragma once

#include <map>
#include <set>
#include <string>

#include "keelson/async/scope.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/background/sight.h"
#include "apps/policy/serve/keeper.h"

namespace keelson::policy::serve {

// Keeps the watches, the controllers and the ledger in step with the rulebook, on the replica that
// writes. One loop.
class Background {
 public:
  using OneLoop = void;

  // The runtime must not run once this is dropped. A dry run leaves the ledger as it is.
  Background(Client client, Runtime* runtime, Keeper* keeper, Globals globals, Settings settings,
             bool is_dry_run);

  // Ends once the controllers have been added; it then goes on by itself.
  Task<> start();
  // Records how far the controllers have got.
  Task<> stop();

 private:
  Task<Result<>> read_ledger();
  Task<Result<>> write_ledger();
  Task<> load_ledger();
  Task<> save_ledger();
  Task<> follow_rulebook();
  Task<> keep_ledger();
  Task<> take_demands();
  void adopt(std::shared_ptr<const Rulebook> book);
  Task<> confirm_departures();
  void record_progress();
  void record_targets();

  void arrange();
  void adjust_watches(Agenda& agenda);
  void note_state(const Resource& resource);
  void add_controllers(const Agenda& agenda);
  void add_once(std::string_view prefix, const Resource& resource, Duty duty,
                Controller controller);
  void wake(const Agenda& before, const Agenda& after);
  void wake_all(std::string_view prefix, const Resource& resource);
  Duty duty(Result<Plan> (*decide)(const Key&, Sight&), Duty::Follows follows) const;

  Client client_;
  Runtime* runtime_;
  Keeper* keeper_;
  bool is_dry_run_;
  Mailbox<Resource> demands_{1024};
  Duty common_;
  std::shared_ptr<const Rulebook> book_;
  Ledger ledger_;
  Ledger saved_;
  // Empty when a write has failed, and what is saved must be read again.
  std::string saved_version_;
  Instant doubts_until_;
  std::set<std::string> doomed_;
  std::map<std::string, Instant> doomed_at_;
  std::set<Resource> discovered_;
  // The caches that this started, and those that it has ever listened to.
  std::set<Resource> started_;
  std::set<Resource> heard_;
  std::set<std::string> controllers_;
  Signal adopted_;
  Scope scope_;
};

}  // namespace keelson::policy::serve
