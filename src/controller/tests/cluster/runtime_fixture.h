#pragma once

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/controller/runtime.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/relay.h"

#include "src/client/tests/scripted_server.h"

namespace keelson {

inline testing::ControlPlane& cluster() {
  static testing::ControlPlane shared =
      testing::ControlPlane::start({.users = {{.name = "updater"}}}).value();
  return shared;
}

// Each test has a namespace of its own, and controllers whose keys are its ConfigMaps.
class RuntimeTest : public ::testing::Test {
 protected:
  RuntimeTest() {
    for (const char letter :
         std::string_view(::testing::UnitTest::GetInstance()->current_test_info()->name())) {
      if (ns_.size() < 60) ns_.push_back(static_cast<char>(std::tolower(letter)));
    }
    cluster().request("POST", "/api/v1/namespaces",
                      Object::make(resources::namespaces(), "", ns_).value());
  }

  Runtime& connect(RuntimeOptions options = {}, std::string_view user = "admin") {
    const ClusterConfig config =
        ClusterConfig::load(cluster().kubeconfig(user, relay_.port())).value();
    runtime_ = std::make_unique<Runtime>(Client::make(config).value(), std::move(options));
    runtime_->watch({.query = {.resource = resources::config_maps(), .ns = ns_}});
    return *runtime_;
  }

  void watch_secrets(bool metadata_only = false) {
    runtime_->watch(
        {.query = {.resource = resources::secrets(), .ns = ns_, .metadata_only = metadata_only}});
  }

  void start(ObjectReconciler reconcile) {
    runtime_->add(
        {.name = "test", .resource = resources::config_maps(), .reconcile = std::move(reconcile)});
    runtime_->start();
  }

  std::string path(std::string_view plural, std::string_view name = {}) const {
    return fmt::format("/api/v1/namespaces/{}/{}{}{}", ns_, plural, name.empty() ? "" : "/", name);
  }
  void create(const Resource& resource, std::string_view name, const Value& data = {}) {
    const Value object = Object::make(resource, ns_, name).with({"data"}, data).value();
    ASSERT_TRUE(cluster().request("POST", path(resource.plural), object).ok());
  }
  void set(std::string_view plural, std::string_view name, std::string_view text) {
    ASSERT_TRUE(
        cluster().request("PATCH", path(plural, name), Value().with({"data", "k"}, text)).ok());
  }
  Value read(std::string_view plural, std::string_view name = {}) {
    return cluster().get(path(plural, name));
  }

  bool runs_until(const std::function<bool()>& condition) {
    for (const Instant deadline = now() + 60s; now() < deadline;
         loop_.run(scripted::pass_time(20ms))) {
      if (condition()) return true;
    }
    return false;
  }
  bool holds_eventually(std::string_view plural, std::string_view name, std::string_view text) {
    return runs_until([&] { return read(plural, name)["data"]["k"] == text; });
  }
  // Installs a CRD that keeps any field and has the status subresource.
  static Result<std::string> define(const Resource& resource) {
    return cluster().kubectl({"create", "-f", "-"},
                             fmt::format(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {0}.{1}}}
spec:
  group: {1}
  scope: Namespaced
  names: {{plural: {0}, kind: {2}}}
  versions:
  - {{name: v1, served: true, storage: true, subresources: {{status: {{}}}},
     schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}
)",
                                         resource.plural, resource.group, resource.kind));
  }
  std::size_t settle() { return loop_.run(runtime_->settled()); }

  std::string ns_;
  testing::Relay relay_{cluster().port()};
  Loop loop_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace keelson
