// Who a caller is, to the real server and to a chain that reads the cluster's own settings.

#include "keelson/http/client.h"

#include "src/server/tests/chain/fixture.h"

namespace keelson {
namespace {

// A version 1 certificate, which testing::Authority cannot make. Its subject may have "/k8suid=".
testing::KeyPair issue_with_openssl(const std::string& subject) {
  const testing::TemporaryFolder folder;
  const testing::Authority& authority = real().cluster.authority();
  folder.write("ca.crt", authority.certificate());
  folder.write("ca.key", authority.key());
  folder.write(
      "config",
      "oid_section=o\n[o]\nk8suid=1.3.6.1.4.1.57683.2\n[req]\ndistinguished_name=n\n[n]\n");
  constexpr const char* kScript =
      "openssl req -new -newkey ed25519 -nodes -config config -subj \"$0\" -keyout key |"
      "openssl x509 -req -CA ca.crt -CAkey ca.key -days 1";
  const testing::Outcome made =
      testing::run({.command = {"sh", "-c", kScript, subject}, .folder = folder.path()}).value();
  EXPECT_EQ(made.exit_code, 0) << made.errors;
  return {made.output, read_file(folder.path("key")).value()};
}

class ChainIdentity : public ChainTest {
 protected:
  Result<> serve(const FrontProxyOptions& front_proxy) {
    const Client client =
        Client::make(ClusterConfig::load(real().cluster.kubeconfig()).value()).value();
    const testing::KeyPair pair = real().cluster.authority().issue();
    http::ServerTls tls{.certificate = pair.certificate, .key = pair.key};
    if (front_proxy.skips_lookup) tls.client_authorities = real().cluster.authority().certificate();
    KEELSON_CHECK(loop_.run(front_proxy.load(client)));
    KEELSON_CHECK(front_proxy.add_authorities(tls));
    make({.front_proxy = front_proxy});
    server_ = http::Server::start(listener_, {.tls = tls}, chain_.value()).value();
    return {};
  }

  // The user, or else the status. It asks in HTTP/2.
  Value who(std::uint16_t port, const testing::KeyPair& pair, http::Headers headers) {
    const auto client = http::Client::make({.url = fmt::format("https://127.0.0.1:{}", port),
                                            .tls = {real().cluster.authority().certificate(),
                                                    pair.certificate, pair.key}})
                            .value();
    headers.add("content-type", "application/json");
    http::Response reply =
        loop_
            .run(client->send({"POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews",
                               std::move(headers), "{}"}))
            .value();
    last_headers_ = reply.headers;
    const testing::ApiReply answer = finish(std::move(reply));
    if (!answer.ok()) return answer.status;
    return answer.body.contains("status") ? answer.body.at({"status", "userInfo"}) : answer.body;
  }

  http::Listener listener_ = http::Listener::bind("127.0.0.1:0").value();
  std::unique_ptr<http::Server> server_;
  http::Headers last_headers_;
};

TEST_F(ChainIdentity, IsTheRealServers) {
  const testing::Authority& clients = real().cluster.authority();
  const std::vector<std::pair<std::string, testing::KeyPair>> certificates = {
      {"none", {}},
      {"plain", clients.issue({.name = "kim", .groups = {"a", "b"}})},
      {"expired", clients.issue({.name = "kim", .lifetime = -1h})},
      {"of a stranger", testing::Authority("stranger").issue({.name = "aggregator"})},
      {"with a front proxy's name", clients.issue({.name = "aggregator"})},
      {"of anonymous", clients.issue({.name = "system:anonymous"})},
      {"unauthenticated", clients.issue({.name = "kim", .groups = {"system:unauthenticated"}})},
      {"without a name", issue_with_openssl("/O=a")},
      {"with two names", issue_with_openssl("/CN=first/CN=last")},
      {"with a UID", issue_with_openssl("/CN=kim/k8suid=7")},
      {"with two UIDs", issue_with_openssl("/CN=kim/k8suid=7/k8suid=8")},
      {"of the front proxy", real().front_proxy.issue({.name = "aggregator"})},
      {"of the front proxy, expired",
       real().front_proxy.issue({.name = "aggregator", .lifetime = -1h})},
      {"of another front proxy", real().front_proxy.issue({.name = "other"})}};
  const std::string token = real().cluster.token("alice");
  const std::vector<http::Headers> claims = {{},
                                             {{"authorization", "Bearer " + token}},
                                             {{"authorization", "bearer " + token + " and more"}},
                                             {{"authorization", "Bearer  " + token}},
                                             {{"authorization", "Bearer wrong"}},
                                             {{"x-remote-group", "system:masters"}},
                                             {{"x-login", "alice"}, {"impersonate-user", "bob"}},
                                             {{"x-login", "second"},
                                              {"x-remote-user", "pat"},
                                              {"x-remote-uid", "9"},
                                              {"x-teams", "c"},
                                              {"x-remote-group", "a"},
                                              {"x-remote-group", ""},
                                              {"x-remote-group", "b,c"},
                                              {"x-remote-extra-example.com%2fScope", "1"},
                                              {"x-remote-extra-example.com%2fScope", "2"},
                                              {"x-remote-extra-%zz", "3"},
                                              {"authorization", "Bearer " + token}}};
  ASSERT_TRUE(serve({.skips_lookup = false}));
  int known = 0;
  for (const auto& [name, pair] : certificates) {
    for (std::size_t at = 0; at < claims.size(); ++at) {
      const Value expected = who(real().cluster.port(), pair, claims[at]);
      EXPECT_EQ(who(listener_.port(), pair, claims[at]), expected) << name << ", claim " << at;
      known += expected.is_map() ? 1 : 0;
    }
  }
  EXPECT_GT(known, 40);
}

TEST_F(ChainIdentity, IsRecordedAsTheRealServerDoes) {
  ASSERT_TRUE(serve({.skips_lookup = false}));
  const testing::Authority& clients = real().cluster.authority();
  const std::vector<std::pair<testing::KeyPair, http::Headers>> callers = {
      {{}, {}},
      {{}, {{"authorization", "Bearer wrong"}}},
      {clients.issue({.name = "kim", .lifetime = -1h}), {}},
      {clients.issue({.name = "kim"}), {{"impersonate-user", "bob"}}},
      {real().front_proxy.issue({.name = "aggregator"}),
       {{"x-login", "pat"}, {"impersonate-user", "bob"}}}};
  int count = 0;
  for (auto [pair, headers] : callers) {
    const std::string id = fmt::format("caller-{}", count++);
    headers.add("audit-id", id);
    EXPECT_EQ(who(listener_.port(), pair, headers), who(real().cluster.port(), pair, headers));
    const std::vector<Value> ours = events_in(log_, id);
    const auto theirs = [&] { return events_in(real().folder.path("real.log"), id); };
    EXPECT_TRUE(testing::eventually(
        [&] { return theirs().size() >= std::max<std::size_t>(ours.size(), 1); }));
    EXPECT_EQ(Value::array(ours), Value::array(theirs())) << id;
  }
}

TEST_F(ChainIdentity, TakesAFrontProxyOnlyAsItsFlagsSay) {
  const testing::KeyPair proxy = real().front_proxy.issue({.name = "other"});
  const http::Headers claim = {{"x-remote-user", "pat"}, {"x-who", "kim"}, {"x-other", "kept"}};
  ASSERT_TRUE(serve({}));
  EXPECT_EQ(who(listener_.port(), proxy, claim), 401);

  const std::string file = real().folder.path("front.crt");
  ASSERT_TRUE(serve({.authorities_file = file, .from_flags = {.username_headers = {" X-Who"}}}));
  EXPECT_EQ(who(listener_.port(), proxy, claim)["username"], "kim");
  EXPECT_TRUE(last_headers_.contains("x-other"));
  EXPECT_FALSE(last_headers_.contains("x-who"));

  const std::vector<std::pair<FrontProxyOptions, std::string>> refused = {
      {{.authorities_file = real().cluster.authority_file()}, "set --requestheader-allowed-names"},
      {{.authorities_file = real().policy}, "no certificate"},
      {{.authorities_file = file, .from_flags = {.group_headers = {" "}}},
       "group-headers has an empty"},
      {{.from_flags = {.allowed_names = {"a"}}}, "needs --requestheader-client-ca-file"}};
  for (const auto& [options, words] : refused) {
    const Result<> served = serve(options);
    EXPECT_TRUE(!served && served.error().message().contains(words)) << words;
  }
}

TEST_F(ChainIdentity, EndsAConnectionWhoseCertificateIsRefused) {
  ASSERT_TRUE(serve({}));
  const testing::Authority& authority = real().cluster.authority();
  for (const bool is_expired : {false, true}) {
    const testing::Relay relay(listener_.port());
    const testing::KeyPair pair = authority.issue({.lifetime = is_expired ? -1h : 1h});
    const auto client =
        http::Client::make({.url = fmt::format("https://127.0.0.1:{}", relay.port()),
                            .tls = {authority.certificate(), pair.certificate, pair.key}})
            .value();
    for (int count = 0; count < 2; ++count) {
      EXPECT_EQ(finish(loop_.run(client->send({.target = "/livez"})).value()).status,
                is_expired ? 401 : 200);
    }
    EXPECT_EQ(relay.connections(), is_expired ? 2U : 1U);
  }
}

TEST_F(ChainIdentity, TrimsEveryHeaderButAnImpersonation) {
  make();
  const std::string token = "Bearer " + real().cluster.token("alice");
  const http::Response reply =
      begin("GET", kHers, {{"authorization", token + " "}, {"audit-id", "a "}});
  EXPECT_EQ(reply.headers.get("authorization"), token);
  EXPECT_EQ(reply.headers.get("audit-id"), "a");
  EXPECT_EQ(begin("GET", kHers, {{"impersonate-user", "bob "}}).status, 400);
}

TEST_F(ChainIdentity, IsNotConstrainedOnAServerWithoutThatFeature) {
  ASSERT_TRUE(real().cluster.kubectl({"create", "-f", "-"}, R"(
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: constrained}, rules: [
  {apiGroups: [authentication.k8s.io], resources: [users], resourceNames: [dana], verbs: ["*"]},
  {nonResourceURLs: [/version], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: constrained},
  roleRef: {kind: ClusterRole, name: constrained}, subjects: [{kind: User, name: alice}]}
)"));
  const auto status = [&] {
    return begin("GET", "/version", {{"impersonate-user", "dana"}}).status;
  };
  make({.access = {.deny_lifetime = 0s}, .constrained_impersonation = "true"});
  EXPECT_TRUE(testing::eventually([&] { return status() == 200; }));
  make();
  EXPECT_EQ(status(), real()
                          .cluster
                          .request("GET", "/version", {},
                                   {.user = "alice", .headers = {"Impersonate-User: dana"}})
                          .status);
}

}  // namespace
}  // namespace keelson
