#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keelson/async/scope.h"
#include "keelson/cache/snapshot.h"
#include "keelson/client/client.h"
#include "keelson/testing/control_plane.h"

#include "apps/controller_manager/tests/objects.h"

namespace keelson::controller_manager::test {

inline constexpr const char* kManagerUser = "system:kube-controller-manager";

template <class T>
T required(Result<T> result) {
  if (!result) fatal(result.error().message());
  return *std::move(result);
}

// The watched objects of a cluster at one moment. A plain value.
class Objects {
 public:
  // By name. An empty `ns` means every namespace.
  std::vector<Object> all(std::string_view kind, std::string_view ns = {}) const;
  std::optional<Object> find(std::string_view kind, std::string_view ns,
                             std::string_view name) const;
  std::vector<Object> controlled_by(const Object& owner, std::string_view kind) const;
  std::optional<Object> controller_of(const Object& object) const;

  // Takes in a change that has no `before` yet, and gives it with that.
  Change apply(const Object& object, bool is_gone);

 private:
  std::map<std::string, std::map<Key, Object>, std::less<>> kinds_;
};

enum class Program : std::uint8_t { keelson, original };

// What a watch has told.
struct Observation {
  Object object;
  bool is_gone = false;
  // The controller manager that ran at the time.
  Program program = Program::keelson;
};

// A real control plane, a controller manager under the stock roles, and watches that record every
// change. One loop.
class Cluster {
 public:
  Cluster();
  ~Cluster();

  testing::ControlPlane& plane() { return plane_; }

  // Forgets all that has been seen, and follows these from now on. The loop must run for that.
  void watch(const std::vector<Resource>& resources);
  bool has_listed() const;
  // Whether a watch has had to list again, so that observations() has a gap.
  bool has_missed_changes() const;
  const Objects& objects() const { return objects_; }
  // As they arrived, which between resources is not the order in which they happened.
  const std::vector<Observation>& observations() const { return observations_; }

  // These are made as admin, on objects of a watched kind. They expect no 400, 415 or 422, and give
  // whether the request succeeded.
  bool create(const Object& object);
  bool patch(const Object& object, const Value& merge_patch, std::string_view subresource = {});
  // `options` are DeleteOptions.
  bool remove(const Object& object, const Value& options = {});
  bool post(const Object& object, std::string_view subresource, const Value& body);

  // Ends the controller manager that runs, if any, and starts this one.
  void start(Program program, const std::vector<std::string>& controllers,
             const std::vector<std::string>& flags);
  void stop() { manager_.reset(); }
  Program program() const { return program_; }
  std::string last_errors() const { return manager_ ? manager_->last_errors() : ""; }
  // What `keelson controller-manager --dry-run --once` prints.
  std::string dry_run(const std::vector<std::string>& controllers,
                      const std::vector<std::string>& flags);

 private:
  class Recorder;

  std::vector<std::string> command_for(Program program, const std::vector<std::string>& controllers,
                                       const std::vector<std::string>& flags);
  bool send(std::string_view method, const Object& object, std::string_view rest,
            const Value& body);

  testing::ControlPlane plane_;
  std::optional<testing::Process> manager_;
  Program program_ = Program::keelson;
  std::vector<Resource> resources_;
  Objects objects_;
  std::vector<Observation> observations_;
  std::vector<std::unique_ptr<Recorder>> recorders_;
  Scope watches_;
};

}  // namespace keelson::controller_manager::test
