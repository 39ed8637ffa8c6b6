#pragma once

#include <functional>
#include <memory>

#include "keelson/controller/runtime.h"

#include "apps/controller_manager/limits/settings.h"

namespace keelson::controller_manager::limits {

// Leaves the Pods' resources out of their cache until the cluster has a quota or an autoscaler that
// reads them. The Pods are then listed again, and the fields stay until the process ends. One loop.
class PodFieldsFollower {
 public:
  using OneLoop = void;

  // Make it before the controllers. `on_change` is called after each later publication, to give
  // them their new caches.
  PodFieldsFollower(Runtime* runtime, Published<PodFields> fields,
                    std::function<Result<>()> on_change);

  // Ends only when `on_change` fails.
  static Task<Result<>> follow(PodFieldsFollower follower);

 private:
  struct Needs {
    PodFields fields{.for_quotas = false, .for_autoscalers = false};
    Signal grown;
  };

  Published<PodFields> fields_;
  std::function<Result<>()> on_change_;
  std::shared_ptr<Needs> needs_ = std::make_shared<Needs>();
};

}  // namespace keelson::controller_manager::limits
