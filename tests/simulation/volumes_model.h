#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/controller/plan.h"

#include "tests/simulation/volumes_cluster.h"

namespace keelson::simulation::volumes {

// What docs/controller-manager/volumes.md promises.
//
// Some writes are safe only because of another object, and no precondition can keep that from
// changing while the write is on its way. Such a write is wrong if it was unsafe at every moment
// from when the program decided on it until it arrived. That is so for all that rest on a stale
// cache.
class VolumesModel {
 public:
  static constexpr Duration kForceDetachTimeout = 1min;

  explicit VolumesModel(Store* store) : store_(*store) {}

  // Hears of each plan as it is made.
  void decided(const Plan& plan);
  Result<> observe(const Commit& commit);
  void restored();
  Result<> check_rest() const;

 private:
  // A step is a word and its objects, such as "attach v1 n2". Moments count decisions and commits.
  using Moments = std::map<std::string, std::size_t>;
  struct Decision {
    std::size_t moment;
    Instant time;
  };

  Names steps_of(const Change& change) const;
  Names unsafe_steps();
  void add_unsafe_attachments(const Object& volume, Names& steps);
  void note_unsafe_steps();
  Result<> judge(const Commit& commit);
  Result<> judge_binding(const Commit& commit) const;
  Result<> check_claim(const Object& claim) const;
  Result<> check_volume(const Object& volume) const;
  Result<> check_node(const Object& node) const;
  Result<> check_pod(const Object& pod) const;

  Store& store_;
  std::size_t moment_ = 0;
  Moments unsafe_since_;
  std::map<std::string, std::vector<Decision>> decisions_;
  // By volume and Node.
  std::map<std::string, Instant> first_attached_;
};

}  // namespace keelson::simulation::volumes
