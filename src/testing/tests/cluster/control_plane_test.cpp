#include "keelson/testing/control_plane.h"

#include <gtest/gtest.h>

#include "keelson/testing/http.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"

namespace keelson::testing {
namespace {

constexpr std::string_view kMaps = "/api/v1/namespaces/default/configmaps";

Value named(std::string_view name) { return Value().with({"metadata", "name"}, name); }

Result<HttpReply> get_version(HttpConnection& connection) {
  return connection.send({.target = "/version"});
}

void check_requests(ControlPlane& plane) {
  const Value large = named("large").with({"data", "a"}, std::string(500000, 'x'));
  EXPECT_EQ(plane.request("POST", kMaps, large).status, 201);
  EXPECT_EQ(plane.request("POST", kMaps, large).body["reason"], "AlreadyExists");
  const std::string path = std::string(kMaps) + "/large";
  EXPECT_TRUE(plane.request("PATCH", path, R"({"data":{"b":"2"}})").ok());
  EXPECT_EQ(plane.get(path)["data"], large["data"].with("b", "2"));
  EXPECT_EQ(plane.kubectl({"get", "configmap", "large", "-o=jsonpath={.data.b}"}).value_or(""),
            "2");
  EXPECT_FALSE(plane.kubectl({"create", "-f", "-"}, "not an object"));
  EXPECT_EQ(plane.request_count({R"(verb="PATCH")", R"(resource="configmaps")"}), 1);
}

void check_identities(ControlPlane& plane) {
  EXPECT_EQ(plane.request("GET", kMaps, {}, {.user = "reader"}).status, 403);
  EXPECT_EQ(plane.request("GET", kMaps, {}, {.user = "stranger"}).status, 401);
  const auto status_with = [&](const KeyPair& client) {
    HttpConnection connection({.port = plane.port(),
                               .authority_file = plane.authority_file(),
                               .certificate_file = plane.folder().write("c", client.certificate),
                               .key_file = plane.folder().write("k", client.key)});
    return connection.send({.target = std::string(kMaps)}).value_or(HttpReply()).status;
  };
  EXPECT_EQ(status_with(plane.authority().issue({.groups = {"system:masters"}})), 200);
  EXPECT_EQ(status_with(plane.authority().issue({.groups = {"system:masters"}, .lifetime = -1h})),
            401);
  HttpConnection distrustful(
      {.port = plane.port(),
       .authority_file = plane.folder().write("a", Authority().certificate())});
  EXPECT_FALSE(get_version(distrustful));
}

void check_relay(ControlPlane& plane) {
  Relay relay(plane.port());
  HttpConnection patient({.port = relay.port(), .authority_file = plane.authority_file()});
  HttpConnection hasty(
      {.port = relay.port(), .authority_file = plane.authority_file(), .timeout = 300ms});
  EXPECT_TRUE(get_version(patient));
  EXPECT_TRUE(get_version(patient));
  EXPECT_EQ(relay.connections(), 1U);
  relay.cut();
  EXPECT_TRUE(get_version(patient));
  EXPECT_EQ(relay.connections(), 2U);

  ASSERT_TRUE(eventually([&] { return get_version(hasty).has_value(); }));
  relay.stall();
  EXPECT_EQ(get_version(hasty).error().message(), "receiving: timed out");
  EXPECT_TRUE(eventually([&] { return get_version(hasty).has_value(); }));
  relay.stall_all();
  EXPECT_FALSE(get_version(hasty));
  EXPECT_FALSE(get_version(hasty));
  relay.restore();
  const std::size_t before = relay.connections();
  EXPECT_TRUE(get_version(patient));
  EXPECT_EQ(relay.connections(), before);

  relay.refuse();
  EXPECT_TRUE(get_version(patient).error().message().ends_with("Connection refused"));
  relay.restore();
  EXPECT_TRUE(get_version(patient));
}

void check_controllers(ControlPlane& plane) {
  ASSERT_TRUE(plane.request("POST", "/api/v1/namespaces", named("team")).ok());
  EXPECT_TRUE(eventually(
      [&] { return !plane.get("/api/v1/namespaces/team/serviceaccounts/default").is_null(); }));
}

void check_restarts(ControlPlane& plane) {
  ASSERT_TRUE(plane.request("POST", kMaps, named("kept")).ok());
  plane.stop_api_server();
  EXPECT_EQ(plane.request("GET", kMaps).status, 0);
  ASSERT_TRUE(plane.restart_etcd());
  ASSERT_TRUE(plane.start_api_server());
  EXPECT_FALSE(plane.get(std::string(kMaps) + "/kept").is_null());
}

TEST(ControlPlane, ServesAndSurvivesFaults) {
  auto plane = ControlPlane::start({.users = {{"reader"}}, .controllers = {"serviceaccount"}});
  ASSERT_TRUE(plane) << plane.error().message();
  check_requests(*plane);
  check_identities(*plane);
  check_relay(*plane);
  check_controllers(*plane);
  check_restarts(*plane);
}

TEST(ControlPlane, QuotesTheLogOfAServerThatFails) {
  const auto plane = ControlPlane::start({.etcd = Etcd::old, .api_server_flags = {"--no-such"}});
  ASSERT_FALSE(plane);
  if (plane.error().reason() == "EtcdUnavailable") GTEST_SKIP() << plane.error().message();
  EXPECT_TRUE(plane.error().message().contains("unknown flag: --no-such"));
}

}  // namespace
}  // namespace keelson::testing
