#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/scenario.h"

namespace keelson::simulation {

// What the scenarios of Deployments, StatefulSets and DaemonSets share: a kubelet, users who change
// templates and lose Pods, and the check that no delete is wrong. One loop.
//
// A write may arrive long after it was sent. So a delete is right if it was right in the cluster
// itself at some moment since the program decided on it. What only a cache showed does not count.
class WorkloadScenario : public Scenario {
 public:
  void wire(Process& process) final;
  void edit() final;
  Result<> observe(const Commit& commit) final;
  Result<> check_rest() final;
  std::function<void()> back_up() final;

 protected:
  WorkloadScenario(Users* users, Resource resource, std::vector<std::string> controllers);

  // Creates or changes a workload, or something else that its controller reads.
  virtual void edit_workload() = 0;
  // Whether, as the cluster is now, its controller `owner` may delete it. A claim counts as deleted
  // when a Pod becomes its owner.
  virtual bool may_delete(const Object& object, const Object& owner) = 0;
  // For a workload that has come to rest.
  virtual Result<> check_workload(const Object& workload) = 0;

  // As it is in the cluster, or else new, and with the image changed now and then.
  Object workload_named(std::string_view name);
  std::vector<Object> children_of(const Object& owner, const Resource& resource);

  // Of a Pod, a workload or a ControllerRevision. A Pod of the image "broken" is never ready.
  static std::string_view image_in(const Object& object);
  static bool is_up(const Object& pod);
  static bool has_failed(const Object& pod) { return pod.at({"status", "phase"}) == "Failed"; }
  // Fails unless each of these fields of its status has that count.
  static Result<> check_counts(const Object& workload,
                               const std::map<std::string_view, std::int64_t>& counts);

  Users& users_;
  Dice& dice_;

 private:
  struct Watched {
    ObjectReconciler reconcile;
    WorkloadScenario* scenario;
  };
  // A delete that the program has decided on.
  struct Intent {
    Resource resource;
    Key key;
    Key owner;
    std::string owner_uid;
  };

  static Result<Plan> reconcile_watched(const Object& workload, View& view, const Watched& watched);
  void review_intents();
  Task<> run_kubelet();
  void wake_kubelet();

  Resource resource_;
  std::vector<std::string> controllers_;
  // By UID. They move from the first to the second once they have been right.
  std::map<std::string, Intent, std::less<>> intents_;
  std::set<std::string, std::less<>> deletable_;
  bool has_pods_to_start_ = false;
  Signal pods_changed_;
  Scope kubelet_;
};

}  // namespace keelson::simulation
