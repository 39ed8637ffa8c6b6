#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "keelson/testing/control_plane.h"

#include "apps/endpoints/tests/objects.h"

namespace keelson::endpoints::test {

// Small, so that a few Pods need several slices.
inline constexpr std::size_t kSliceSize = 3;

// A request to the API server.
struct Step {
  std::string method;
  std::string path;
  Value body;
};
using Steps = std::vector<Step>;

// In the namespace "shop". An empty name gives the collection.
std::string path_of(std::string_view plural, std::string_view name = {});

// Creates an object of objects.h, and writes its status as a kubelet would.
Steps creation_of(const Object& object);

// A dual-stack control plane that has the namespace "shop" and deploy/endpoints/rbac.yaml.
class Cluster {
 public:
  Cluster();

  // Gives each step's HTTP status.
  std::vector<int> attempt(const Steps& steps);
  // Expects each step to succeed.
  void perform(const Steps& steps);
  std::vector<Object> list(std::string_view plural);
  Value get(std::string_view plural, std::string_view name);

  // What its Endpoints and slices say, apart from order, packing, generated names and UIDs.
  std::set<std::string> facts();
  // The resourceVersion of each of them.
  std::map<std::string, std::string> versions();

  testing::Process start_controller_manager();
  // With only the rights of the manifest.
  testing::Process start_keelson(const std::vector<std::string>& flags = {});
  // Runs with --once, expects success, and gives the standard output.
  std::string run_keelson_once(std::vector<std::string> flags = {});

 private:
  testing::ControlPlane plane_;
  // The same history gives the same numbers on two clusters.
  std::map<std::string, std::size_t, std::less<>> birth_by_uid_;
};

}  // namespace keelson::endpoints::test
