#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/testing/control_plane.h"
#include "keelson/testing/process.h"
#include "keelson/testing/wait.h"

namespace keelson::replicate {

// One control plane for all tests, and for each a keelson with only the rights that
// kubernetes-replicator's manifests grant. Each test leaves the cluster settled.
//
// Objects are named "<plural>/<namespace>/<name>". In YAML, "~/" stands for the prefix of
// kubernetes-replicator's annotations.
class Replicate : public ::testing::Test {
 protected:
  static void SetUpTestSuite();
  static void TearDownTestSuite();
  void TearDown() override;

  static testing::ControlPlane& cluster();
  static std::vector<std::string> command(const std::vector<std::string>& flags);
  // Returns once it is ready.
  void start(const std::vector<std::string>& flags = {});
  // Checks that SIGTERM ends it well, and gives its log.
  std::string stop();
  // Runs one to its end, with --once.
  static testing::Outcome run_once(std::vector<std::string> flags = {});
  double metric(std::string_view name, const std::vector<std::string>& labels = {}) const;

  static void kubectl_apply(std::string_view yaml);
  static void make_namespaces(const std::vector<std::string>& names);
  static void patch(std::string_view object, std::string_view yaml);
  static void remove(std::string_view object);
  static Value get(std::string_view object);
  // Waits until each of the fields in `yaml` is equal, or for "null" until the object is gone.
  static ::testing::AssertionResult becomes(std::string_view object, std::string_view yaml);
  ::testing::AssertionResult logs(std::string_view text) const;
  static std::int64_t writes_served();

  std::optional<testing::Process> keelson_;
  std::uint16_t status_port_ = 0;
};

}  // namespace keelson::replicate
