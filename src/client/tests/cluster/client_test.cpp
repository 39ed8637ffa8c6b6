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

}  // namespace
}  // namespace keelson
