#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/testing/control_plane.h"
#include "keelson/testing/wait.h"

#define EXPECT_SOON(condition) \
  EXPECT_TRUE(::keelson::testing::eventually([&] { return condition; }, 40s)) << #condition

namespace keelson::policy::serve {

// One control plane and one keelson for all tests, with the rights of deploy/policy/rbac.yaml.
// Objects are named "plural/namespace/name" or "plural/name". A test's policies end with it.
class Serve : public ::testing::Test {
 protected:
  static void SetUpTestSuite();
  static void TearDownTestSuite();
  void SetUp() override;
  void TearDown() override;

  struct Replica {
    testing::Process process;
    std::uint16_t port = 0;
    std::uint16_t status_port = 0;
  };

  static testing::ControlPlane& cluster();
  static Replica& keelson();
  // Returns once it is ready. A second replica registers `url_port` too, as behind a Service.
  // With no flags, exceptions count everywhere.
  static Replica launch(const std::vector<std::string>& flags = {}, std::uint16_t url_port = 0);
  static void start(const std::vector<std::string>& flags = {});
  static void stop();
  static double metric(std::string_view name, const std::vector<std::string>& labels = {});

  // The server's reply to a write of one YAML document.
  static testing::ApiReply try_create(std::string_view yaml, std::string_view query = {},
                                      std::string_view user = "admin");
  static Value create(std::string_view yaml);
  // What kubectl prints on its standard error as it creates one.
  static std::string warnings_on(std::string_view yaml);
  static void create_namespace(std::string_view name, std::string_view labels = "{}");
  static void create_map(std::string_view ns, std::string_view name, std::string_view data,
                         std::string_view labels = "{}");
  // Creates a policy, and waits until it is ready.
  void install(std::string_view yaml);
  static bool is_ready(std::string_view policy);
  static testing::ApiReply try_patch(std::string_view object, std::string_view yaml);
  static void patch(std::string_view object, std::string_view yaml);
  static void remove(std::string_view object);
  static Value get(std::string_view object);
  static bool exists(std::string_view object) { return !get(object).is_null(); }
  // A ConfigMap's data.v, or "absent".
  static std::string value_of(std::string_view ns, std::string_view name);
  // Returns once keelson's controllers have nothing left to do.
  static void settle();
  // Lets policies be written while keelson is stopped.
  static void remove_webhooks();

 private:
  std::vector<std::string> installed_;
};

std::string message_of(const testing::ApiReply& reply);

}  // namespace keelson::policy::serve
