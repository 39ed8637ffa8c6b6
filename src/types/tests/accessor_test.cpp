#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "keelson/api/schema.h"
#include "keelson/types/apps_v1.h"
#include "keelson/types/autoscaling_v2.h"
#include "keelson/types/core_v1.h"
#include "keelson/types/rbac_v1.h"
#include "keelson/value/json.h"

namespace keelson::types {
namespace {

using apps_v1::ReplicaSet;
using core_v1::Pod;

Object web_pod() {
  return Object(*parse_json(R"({
    "apiVersion": "v1", "kind": "Pod",
    "metadata": {
      "name": "web-x7k2p", "namespace": "shop", "creationTimestamp": "2025-03-01T10:00:00Z",
      "labels": {"app": "web"}, "finalizers": ["example.com/a", "example.com/b"],
      "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web",
                           "uid": "7d1e", "controller": true, "blockOwnerDeletion": false}]},
    "spec": {
      "containers": [
        {"name": "server", "image": "registry.example/shop/server:1.2",
         "env": [{"name": "MODE", "value": "live"}],
         "resources": {"limits": {"memory": "128Mi"}},
         "readinessProbe": {"httpGet": {"port": "http"}},
         "livenessProbe": {"tcpSocket": {"port": 8080}}},
        {"name": "sidecar", "image": "registry.example/shop/sidecar:3"}],
      "securityContext": {"supplementalGroups": [4, 9007199254740993]},
      "tolerations": [],
      "volumes": [{"name": "scratch", "emptyDir": {}}]},
    "status": {
      "podIPs": [{"ip": "10.0.0.7"}, {"ip": "fd00::7"}],
      "conditions": [{"type": "Initialized", "status": "True"},
                     {"type": "Ready", "status": "False", "lastProbeTime": null}]}})"));
}

static_assert(sizeof(Pod) == sizeof(void*) && std::is_trivially_copyable_v<Pod>);
static_assert(std::ranges::forward_range<List<core_v1::Container>>);
static_assert(!std::is_constructible_v<Pod, Object> && !std::is_constructible_v<Pod, Value>);
static_assert(!std::is_constructible_v<core_v1::PodSpec, const Object&>);

TEST(Accessor, ReadsEachTypeOfField) {
  const Object object = web_pod();
  const Pod pod(object);
  EXPECT_EQ(pod.metadata().ns(), "shop");
  EXPECT_EQ(pod.metadata().creation_timestamp(), "2025-03-01T10:00:00Z");
  EXPECT_EQ(pod.metadata().labels(), Value::map({{"app", "web"}}));
  EXPECT_TRUE(pod.metadata().owner_references()[0].controller());
  EXPECT_EQ(pod.status().pod_ips()[1].ip(), "fd00::7");
  EXPECT_EQ(pod.spec().security_context().supplemental_groups()[1], 9007199254740993);

  const auto server = pod.spec().containers()[0];
  EXPECT_EQ(server.resources().limits()["memory"], "128Mi");
  EXPECT_EQ(server.readiness_probe().http_get().port(), "http");
  EXPECT_EQ(server.liveness_probe().tcp_socket().port(), 8080);
  EXPECT_EQ(&pod.spec().value(), &object["spec"]);
}

TEST(Accessor, TellsMissingFromZero) {
  const Object unset = Object::make(ReplicaSet::resource(), "shop", "web");
  EXPECT_FALSE(ReplicaSet(unset).spec().has_replicas());
  EXPECT_EQ(ReplicaSet(unset).spec().replicas(), 0);
  EXPECT_EQ(ReplicaSet(unset).spec().replicas(1), 1);
  const Object zero = unset.with({"spec", "replicas"}, 0);
  EXPECT_TRUE(ReplicaSet(zero).spec().has_replicas());
  EXPECT_EQ(ReplicaSet(zero).spec().replicas(1), 0);

  const Object object = web_pod().with({"spec", "hostname"}, "");
  const Pod pod(object);
  EXPECT_EQ(pod.spec().hostname("other"), "");
  EXPECT_EQ(pod.spec().restart_policy("Always"), "Always");
  EXPECT_TRUE(pod.spec().enable_service_links(true));
  EXPECT_FALSE(pod.metadata().owner_references()[0].block_owner_deletion(true));
  EXPECT_FALSE(pod.status().conditions()[1].has_last_probe_time());
  EXPECT_TRUE(pod.spec().volumes()[0].empty_dir().exists());
  EXPECT_FALSE(pod.spec().volumes()[0].secret().exists());
  EXPECT_TRUE(pod.spec().tolerations().exists());
  EXPECT_FALSE(pod.spec().init_containers().exists());
}

TEST(Accessor, ReadsWhatIsMissingOrMalformedAsEmpty) {
  const Object object = web_pod()
                            .with({"spec", "containers"}, Value::map({{"name", "server"}}))
                            .with({"spec", "priority"}, "high")
                            .with({"status"}, 7);
  const Pod pod(object);
  EXPECT_TRUE(pod.spec().containers().empty());
  EXPECT_EQ(pod.spec().containers().begin(), pod.spec().containers().end());
  EXPECT_EQ(pod.spec().volumes()[5].secret().secret_name(), "");
  EXPECT_EQ(pod.spec().priority(), 0);
  EXPECT_EQ(pod.status().phase(), "");
}

TEST(Accessor, LastsAsLongAsAnyCopyOfTheObject) {
  std::optional<Object> first = web_pod();
  const Object copy = *first;
  const auto spec = Pod(*first).spec();
  first.reset();

  std::vector<std::string_view> names;
  for (auto container : spec.containers()) names.push_back(container.name());
  for (auto finalizer : Pod(copy).metadata().finalizers()) names.push_back(finalizer);
  EXPECT_EQ(names,
            (std::vector<std::string_view>{"server", "sidecar", "example.com/a", "example.com/b"}));

  const auto ready = std::ranges::find(Pod(copy).status().conditions(), "Ready",
                                       [](auto condition) { return condition.type(); });
  EXPECT_EQ((*ready).status(), "False");
}

TEST(Accessor, ReadsAFieldNamedValue) {
  const Object object = web_pod();
  const auto variable = Pod(object).spec().containers()[0].env()[0];
  EXPECT_EQ(variable.value(), "live");
  EXPECT_EQ(value_of(variable), Value::map({{"name", "MODE"}, {"value", "live"}}));
}

TEST(Accessor, NamesItsResource) {
  EXPECT_EQ(Pod::resource(), resources::pods());
  EXPECT_EQ(core_v1::Node::resource(), resources::nodes());
  EXPECT_EQ(rbac_v1::RoleBinding::resource(), resources::role_bindings());
  EXPECT_EQ(ReplicaSet::resource(), (Resource{"apps", "v1", "replicasets", "ReplicaSet", true}));
  EXPECT_EQ(autoscaling_v2::HorizontalPodAutoscaler::resource(),
            guess_resource("autoscaling/v2", "HorizontalPodAutoscaler"));
}

}  // namespace
}  // namespace keelson::types
