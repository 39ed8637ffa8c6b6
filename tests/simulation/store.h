#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "keelson/async/signal.h"
#include "keelson/cache/snapshot.h"
#include "keelson/client/client.h"

#include "tests/simulation/kinds.h"

namespace keelson::simulation {

// `cluster` is the garbage collector, the namespace controller and the API server itself.
enum class Actor : std::uint8_t { user, program, cluster };

using Objects = PersistentMap<Key, Object>;

// One write that changed something.
struct Commit : Change {
  Actor actor = Actor::user;
  std::int64_t version = 0;
  // All of its kind, afterwards.
  Objects objects;
};

// The simulated wall clock, which follows the loop's.
Timestamp wall_time();

// A cluster's objects, their history, and the API server's rules for writing them. One loop.
// A refusal has the server's code and reason.
class Store {
 public:
  struct Table {
    const Kind* kind;
    Objects objects;
    std::vector<Commit> history;
    Signal grown;

    // The number of commits up to that version.
    std::size_t position_of(std::int64_t version) const;
    Objects objects_at(std::int64_t version) const;
  };

  struct Backup {
    std::int64_t version = 0;
    std::set<std::string, std::less<>> live_uids;
    std::map<std::string, Value, std::less<>> applied_by_uid;
  };

  explicit Store(std::function<void(const Commit&)> observer = {});

  // nullptr when it is not served.
  Table* find_table(std::string_view api_version, std::string_view plural);
  const Objects& all(const Resource& resource);
  const Object* find(const Resource& resource, const Key& key) { return all(resource).find(key); }
  std::int64_t version() const { return version_; }

  Result<Object> get(const Resource& resource, const Key& key);
  Result<Object> create(Actor actor, Object object);
  // A resourceVersion in `object` is a precondition.
  Result<Object> update(Actor actor, const Object& object, bool of_status = false);
  // For one field manager, with lists as single values.
  Result<Object> apply(Actor actor, const Object& object);
  Result<> remove(Actor actor, const Object& object, const DeleteOptions& options = {});

  // Watches and further pages from before the present version now get 410.
  void compact() { oldest_version_ = version_; }
  std::int64_t oldest_version() const { return oldest_version_; }

  Backup back_up() const { return {version_, live_uids_, applied_by_uid_}; }
  // As etcd does without --bump-revision: the versions since the backup are given out again. Open
  // watches break, and history starts here, as in a server that has just started.
  void restore(const Backup& backup);
  std::size_t restores() const { return restores_; }
  // Stands for writes to kinds that nobody watches, such as Leases.
  void skip_to(std::int64_t version) { version_ = std::max(version_, version); }

  // Empties and ends terminating namespaces, and collects garbage, with a pause before each step.
  Task<> keep_house(std::function<Duration()> pause);

  // The program does that. Discovery then says that these few kinds and Events can be deleted, and
  // a namespace is held by its spec.finalizers.
  bool leaves_chores_to_program = false;
  static std::span<const Resource> collected_kinds();
  // Discovery has a group whose server is down.
  bool has_failing_group = false;

 private:
  Table& table_of(const Object& object);
  Result<> check_namespace(const Object& object);
  Object commit(Actor actor, Table& table, const Object& object);
  void erase(Actor actor, Table& table, const Key& key);
  bool is_held(const Object& object) const;
  bool is_garbage(const Object& object) const;
  bool advance_foreground_deletion(const Object& owner);
  bool do_one_chore();

  std::function<void(const Commit&)> observer_;
  std::deque<Table> tables_;
  std::int64_t version_ = 1;
  std::int64_t oldest_version_ = 0;
  std::size_t restores_ = 0;
  // Real uids and generated names are random, so they do not come again after a restore.
  std::int64_t lost_versions_ = 0;
  std::set<std::string, std::less<>> live_uids_;
  std::map<std::string, Value, std::less<>> applied_by_uid_;
  bool may_have_chores_ = false;
  Signal chores_;
};

}  // namespace keelson::simulation
