#pragma once

#include <random>

#include "apps/endpoints/tests/cluster/cluster.h"

namespace keelson::endpoints::test {

// Random things that happen to Nodes, Pods, Services and hand-written Endpoints. It keeps no track
// of what exists, so some steps are refused: alike on every cluster.
class History {
 public:
  explicit History(unsigned seed) : random_(seed) {}

  Steps beginning();
  Steps next();

 private:
  int below(int bound);
  std::string_view one_of(std::initializer_list<std::string_view> choices);

  Object random_node(int number);
  Object random_pod(int number);
  Value random_pod_status(int number);
  Value random_service_patch(int number);
  Object random_service(int number);
  Object random_endpoints(int number);
  Steps pod_event();
  Steps service_event();
  Steps node_event();
  Steps endpoints_event();

  std::mt19937 random_;
};

}  // namespace keelson::endpoints::test
