#include "keelson/client/client.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/testing/control_plane.h"
#include "keelson/value/yaml.h"

namespace keelson {
namespace {

class ClientCluster : public ::testing::Test {
 public:
  static testing::ControlPlane& plane() {
    static testing::ControlPlane shared = testing::ControlPlane::start().value();
    return shared;
  }
  static Client signed_in_by_certificate(const testing::CertificateOptions& who) {
    const testing::KeyPair pair = plane().authority().issue(who);
    return Client::make({.connection = {.url = plane().url(),
                                        .tls = {.certificate = pair.certificate, .key = pair.key}},
                         .authorities_file = plane().authority_file()})
        .value();
  }
  static Object pod(std::string_view name, std::string_view app) {
    return Object(parse_yaml(fmt::format(R"(
apiVersion: v1
kind: Pod
metadata: {{namespace: default, name: {}, labels: {{app: {}}}}}
spec: {{nodeName: absent, containers: [{{name: main, image: none}}]}})",
                                         name, app))
                      .value());
  }

  Loop loop;
  Client admin = signed_in_by_certificate({.name = "root", .groups = {"system:masters"}});
};

TEST_F(ClientCluster, ActsAsAServiceAccountThoughItsParentHasACertificate) {
  const Client manager = signed_in_by_certificate({.name = "system:kube-controller-manager"});
  const Key account("kube-system", "replicaset-controller");
  const Client controller = manager.with({.name = "replicaset", .service_account = account});

  // The stock roles let only the account create Pods, and only the manager list Secrets.
  EXPECT_EQ(loop.run(manager.create(resources::pods(), pod("a", "web"))).error().code(), 403);
  const Result<Object> created = loop.run(controller.create(resources::pods(), pod("a", "web")));
  ASSERT_TRUE(created) << created.error().message();
  EXPECT_EQ(created->value().at({"metadata", "managedFields"}).items()[0]["manager"].as_string(),
            "replicaset");
  EXPECT_TRUE(loop.run(manager.list({.resource = resources::secrets()})));
  const Error denied = loop.run(controller.list({.resource = resources::secrets()})).error();
  EXPECT_TRUE(denied.message().contains("system:serviceaccount:kube-system:replicaset-controller"))
      << denied.message();

  const Client stranger = signed_in_by_certificate({.name = "stranger"}).with(controller.options());
  const Error unsent = loop.run(stranger.get(resources::pods(), Key("default", "a"))).error();
  EXPECT_EQ(unsent.reason(), "Unsent");
  EXPECT_TRUE(unsent.message().contains("kube-system/replicaset-controller")) << unsent.message();
}

TEST_F(ClientCluster, DeletesWhatMatchesWithAGracePeriod) {
  for (const Object& object : {pod("b", "old"), pod("c", "old"), pod("d", "new")}) {
    ASSERT_TRUE(loop.run(admin.create(resources::pods(), object)));
  }
  Query old{.resource = resources::pods(), .labels = LabelSelector::parse("app=old").value()};
  EXPECT_EQ(loop.run(admin.remove_all(old)).error().reason(), "Unsent");
  EXPECT_EQ(loop.run(admin.remove_all({.resource = resources::nodes(), .ns = "default"}))
                .error()
                .reason(),
            "Unsent");
  old.ns = "default";
  EXPECT_EQ(loop.run(admin.remove_all(old, {.grace_period = -1s})).error().reason(), "Unsent");
  ASSERT_TRUE(loop.run(admin.remove_all(old, {.grace_period = 0s})));
  EXPECT_TRUE(loop.run(admin.list(old)).value().empty());

  const Key kept("default", "d");
  ASSERT_TRUE(loop.run(admin.remove(resources::pods(), kept, {.grace_period = 6500ms})));
  const Object ending = loop.run(admin.get(resources::pods(), kept)).value();
  EXPECT_EQ(ending.value().at({"metadata", "deletionGracePeriodSeconds"}).as_integer(), 7);
}

TEST_F(ClientCluster, WritesAndReadsTheSameInProtobufAsInJson) {
  const Client binary = admin.with({.protobuf = true});
  const Value objects = parse_yaml(R"(
- apiVersion: v1
  kind: Pod
  metadata: {labels: {empty: ""}, annotations: {text: "<é>"}, finalizers: [a.example/b]}
  spec:
    terminationGracePeriodSeconds: 0
    automountServiceAccountToken: false
    securityContext: {runAsUser: 0, supplementalGroups: [0, 7]}
    volumes: [{name: a, emptyDir: {}}, {name: b, configMap: {name: c, defaultMode: 0}}]
    containers:
      - name: main
        image: none
        args: ["", a]
        resources: {limits: {cpu: "0.5", memory: 1Gi}}
        env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
        readinessProbe: {httpGet: {port: http}}
        livenessProbe: {tcpSocket: {port: 80}}
- {apiVersion: v1, kind: Secret, data: {a: AP8=, b: ""}, immutable: false}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {renewTime: "1969-01-02T03:04:05.000006Z"}}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: [], ports: [{port: 1}]}
- {apiVersion: apps/v1, kind: ControllerRevision, revision: 0, data: {a: [1]}}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  spec: {maxUnavailable: 0, selector: {}}
)")
                            .value();
  for (const Value& each : objects.items()) {
    const Object object = Object(each).with({"metadata", "namespace"}, "kube-public");
    const Resource resource =
        loop.run(admin.find_kind(std::string(object.api_version()), std::string(object.kind())))
            .value();
    const auto create = [&](const Client& client, std::string_view name) {
      return loop.run(client.create(resource, object.with({"metadata", "name"}, name))).value();
    };
    const Object made = create(binary, "binary");
    EXPECT_EQ(made.value(), loop.run(admin.get(resource, made.key()))->value());
    EXPECT_EQ(made.value().without("metadata"), create(admin, "text").value().without("metadata"));
    EXPECT_EQ(loop.run(binary.create(resource, made.without({"metadata", "resourceVersion"})))
                  .error()
                  .reason(),
              "AlreadyExists");
  }
  for (const char* name : {"pods", "secrets", "clusterroles", "flowschemas", "services",
                           "controllerrevisions", "customresourcedefinitions"}) {
    Query query{.resource = loop.run(admin.find_resource(name)).value()};
    for (const bool metadata_only : {false, true}) {
      query.metadata_only = metadata_only;
      EXPECT_EQ(loop.run(binary.list(query)).value(), loop.run(admin.list(query)).value()) << name;
    }
  }
}

}  // namespace
}  // namespace keelson
