// The whole program's part in telling callers apart: its flags, its files and its forwarding.

#include "keelson/value/json.h"

#include "apps/proxy/tests/cluster/fixture.h"

namespace keelson::proxy::callers {
namespace {

ApiRequest self_review(testing::KeyPair certificate, std::vector<std::string> headers = {}) {
  return {.target = "/apis/authentication.k8s.io/v1/selfsubjectreviews",
          .headers = std::move(headers),
          .user = "",
          .method = "POST",
          .body = "{}",
          .certificate = std::move(certificate)};
}

TEST(Callers, AreForwardedWholeUntilTheirAuthorityIsRemoved) {
  const testing::TemporaryFolder folder;
  const testing::Authority front("front proxies");
  const RunningProxy proxy(
      {"--client-ca-file=" + folder.write("clients", plane().authority().certificate()),
       "--requestheader-client-ca-file=" + folder.write("front", front.certificate()),
       "--requestheader-uid-headers=X-Remote-Uid"},
      "secrets");
  const ApiRequest certified = self_review(plane().authority().issue({.name = "kim"}));
  const ApiRequest proxied = self_review(
      front.issue(), {"X-Remote-User: pat", "X-Remote-Uid: 7", "X-Remote-Extra-A%2fb: c"});
  EXPECT_EQ(proxy.ask(certified).json["status"], ask(plane().port(), certified).json["status"]);
  EXPECT_EQ(
      to_json(proxy.ask(proxied).json.at({"status", "userInfo"})),
      R"({"extra":{"a/b":["c"]},"groups":["system:authenticated"],"uid":"7","username":"pat"})");

  proxy.folder.write("tls.key", "half written");
  const testing::Authority next("next");
  folder.write("clients", next.certificate());
  folder.write("front", testing::Authority("next front proxies").certificate());
  EXPECT_TRUE(testing::eventually([&] {
    return proxy.ask(certified).reply.status == 401 && proxy.ask(proxied).reply.status == 401;
  }));
  EXPECT_EQ(proxy.ask(self_review(next.issue({.name = "kim"}))).reply.status, 201);
}

TEST(Callers, WhoAreAnonymousCloseNobodysConnection) {
  const RunningProxy proxy({"--serving-threads=1"}, "secrets");
  const auto ask_in_turn = [&] {
    EXPECT_EQ(proxy.ask({.target = "/version", .user = ""}).reply.status, 200);
    EXPECT_EQ(proxy.ask({.target = "/version", .user = "reader"}).reply.status, 200);
  };
  ask_in_turn();
  const std::size_t connections = proxy.relay.connections();
  for (int round = 0; round < 10; ++round) ask_in_turn();
  EXPECT_EQ(proxy.relay.connections(), connections);
}

TEST(Callers, MayHaveASpaceAfterTheirToken) {
  EXPECT_TRUE(shared_proxy().run({"kubectl", "get", "--raw=/version", "--request-timeout=30s",
                                  "--token=" + plane().token("reader") + " "}));
}

TEST(Callers, AreToldOfEtcdOnlyByTheServer) {
  RunningProxy proxy({}, "secrets");
  for (const char* path : {"/readyz/etcd", "/livez/etcd", "/healthz/etcd", "/readyz/unknown"}) {
    EXPECT_EQ(proxy.ask({path}).reply.body, ask(plane().port(), {path}).reply.body) << path;
  }
  EXPECT_FALSE(proxy.ask({"/readyz?verbose"}).reply.body.contains("etcd"));
  proxy.relay.refuse();
  EXPECT_GE(proxy.ask({"/readyz/etcd"}).reply.status, 500);
}

}  // namespace
}  // namespace keelson::proxy::callers
