#pragma once

#include <optional>

#include "keelson/async/threads.h"
#include "keelson/testing/control_plane.h"

namespace keelson::controller_manager::test::limits {

// Stands in for metrics-server and an adapter of custom and external metrics. It serves on
// loopback, behind the three APIServices, for as long as it exists. One owner.
class MetricsServer {
 public:
  // Returns once the API server passes requests on to it.
  explicit MetricsServer(testing::ControlPlane* plane);
  ~MetricsServer();

  // `request` is what follows "/apis/", unescaped, and then each selector after a space. Any other
  // request gets a bare 404.
  void answer(std::string_view request, const Value& items);

 private:
  testing::ControlPlane* plane_;
  Published<Value> answers_;
  std::optional<LoopThread> thread_;
};

}  // namespace keelson::controller_manager::test::limits
