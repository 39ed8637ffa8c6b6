#include <set>

#include "keelson/testing/http.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"

#include "src/http/tests/server_fixture.h"

namespace keelson::http {
namespace {

using Connections = ServerFixture;

Task<> note_outcome(Task<Result<Response>> sending, std::set<std::string>* outcomes) {
  outcomes->insert(co_await outcome_of(std::move(sending)));
}

TEST_F(Connections, VerifyTheServer) {
  start();
  const std::string ours = authority_.certificate();
  const auto with = [&](ClientTls tls) {
    return ask({.url = client_options().url, .tls = std::move(tls)}, {.target = "/who"});
  };
  EXPECT_HAS(with({}), "error[Unsent]");
  EXPECT_HAS(with({.authorities = testing::Authority("other").certificate()}), "not trusted");
  EXPECT_HAS(with({.authorities = ours, .server_name = "other.test"}), "hostname mismatch");
  EXPECT_EQ(with({.authorities = "\xEF\xBB\xBF" + ours, .server_name = "localhost"}), "200 nobody");
  EXPECT_EQ(with({.skip_verification = true}), "200 nobody");
  EXPECT_EQ(ask({.url = fmt::format("https://localhost:{}", port_), .tls = {.authorities = ours}},
                {.target = "/who"}),
            "200 nobody");

  // The common name is "localhost", and must not count.
  ASSERT_TRUE(server_->replace_tls(new_server_tls({.hosts = {"127.0.0.2"}})));
  EXPECT_HAS(with({.authorities = ours}), "IP address mismatch");
  EXPECT_HAS(with({.authorities = ours, .server_name = "localhost"}), "hostname mismatch");
  ASSERT_TRUE(server_->replace_tls(new_server_tls({.lifetime = -1h})));
  EXPECT_HAS(with({.authorities = ours}), "expired");
}

TEST_F(Connections, KnowOnlyClientsThatTheAuthoritySigned) {
  start();
  const auto who = [&](const testing::KeyPair& pair) {
    EXPECT_TRUE(client_->replace_tls({authority_.certificate(), pair.certificate, pair.key}));
    return ask({.target = "/who"});
  };
  EXPECT_EQ(who(authority_.issue({.name = "root", .groups = {"a", "b"}})), "200 root of a,b");
  EXPECT_EQ(who(testing::Authority().issue({.name = "root"})), "200 nobody");
  EXPECT_EQ(who(authority_.issue({.name = "root", .lifetime = -1h})), "200 nobody");
}

TEST_F(Connections, ForgetAClientWhoseAuthorityIsRemoved) {
  start();
  const testing::KeyPair pair = authority_.issue({.name = "root", .groups = {"a"}});
  ASSERT_TRUE(client_->replace_tls({authority_.certificate(), pair.certificate, pair.key}));
  ServerTls rotated = new_server_tls();
  rotated.client_authorities = testing::Authority("next").certificate();
  std::set<std::string> addresses;
  // The second asks for HTTP/1.1.
  for (const Headers& headers : {Headers(), Headers{{"connection", "keep-alive"}}}) {
    const auto get = [&](std::string path) { return ask({"GET", std::move(path), headers}); };
    addresses.insert(get("/address"));
    EXPECT_EQ(get("/who"), "200 root of a");
    ASSERT_TRUE(server_->replace_tls(rotated));
    EXPECT_EQ(get("/who"), "200 nobody");
    ASSERT_TRUE(server_->replace_tls(new_server_tls()));
    EXPECT_EQ(get("/who"), "200 root of a");
    addresses.insert(get("/address"));
  }
  EXPECT_EQ(addresses.size(), 2U);
}

TEST_F(Connections, ForgetAClientWhoseCertificateExpires) {
  start();
  const Instant issued = now();
  const testing::KeyPair pair = authority_.issue({.name = "a", .groups = {"b"}, .lifetime = 2s});
  ASSERT_TRUE(client_->replace_tls({authority_.certificate(), pair.certificate, pair.key}));
  const std::string address = ask({.target = "/address"});
  EXPECT_TRUE(ask({.target = "/who"}) == "200 a of b" || now() - issued >= 1s);
  EXPECT_TRUE(testing::eventually([&] { return ask({.target = "/who"}) == "200 nobody"; }));
  EXPECT_EQ(ask({.target = "/address"}), address);
}

TEST_F(Connections, OutliveNewCertificatesOnlyOnTheServer) {
  start();
  Response watch = open("/watch");
  EXPECT_EQ(read(watch.body), "first\n");
  const std::string address = ask({.target = "/address"});
  ASSERT_TRUE(server_->replace_tls(new_server_tls()));
  ASSERT_TRUE(client_->replace_tls(client_options().tls));
  EXPECT_FALSE(client_->replace_tls({.authorities = "nonsense"}));
  EXPECT_FALSE(server_->replace_tls({.certificate = "nonsense"}));
  EXPECT_EQ(ask({.target = "/address"}), address);

  ASSERT_TRUE(client_->replace_tls({.skip_verification = true}));
  EXPECT_EQ(read(watch.body), "error");
  const std::string next = ask({.target = "/address"});
  EXPECT_TRUE(next.starts_with("200 127.0.0.1:") && next != address) << next;
}

TEST_F(Connections, NameWhatIsWrongWithTheirOptions) {
  const testing::KeyPair pair = authority_.issue();
  const std::string url = "https://127.0.0.1";
  for (const auto& [options, cause] : std::vector<std::pair<ClientOptions, std::string>>{
           {{.url = "ftp://127.0.0.1"}, "http or https"},
           {{.url = url, .tls = {.authorities = "text"}}, "certificate authority"},
           {{.url = url, .tls = {.certificate = pair.certificate}}, "private key"},
           {{.url = url, .tls = {.certificate = pair.certificate, .key = authority_.key()}},
            "does not belong"},
           {{.url = url, .proxy_url = "socks4://127.0.0.1"}, "socks4"},
           {{.url = url, .proxy_headers = {{"a", "\n"}}}, "line break"}}) {
    const auto client = Client::make(options);
    ASSERT_FALSE(client) << cause;
    EXPECT_HAS(client.error().message(), cause);
  }
  start();
  EXPECT_HAS(Listener::bind("8080").error().message(), "needs a port");
  EXPECT_HAS(Listener::bind(fmt::format("127.0.0.1:{}", port_)).error().message(), "in use");
  EXPECT_HAS(ask(client_options(testing::free_port()), {}), "refused");
}

TEST_F(Connections, AreSharedUpToTheStreamLimit) {
  start(Dialect::http2, {.max_streams = 10});
  const testing::Relay relay(port_);
  client_ = make_client(client_options(relay.port()));
  std::set<std::string> outcomes;
  Scope scope;
  for (int count = 0; count < 95; ++count) {
    scope.spawn(note_outcome(send({.target = "/gate"}), &outcomes));
  }
  ASSERT_TRUE(eventually([&] { return tally_.alive == 95; }));
  EXPECT_EQ(relay.connections(), 10);
  open_gate();
  loop_.run(scope.join());
  EXPECT_EQ(outcomes, std::set<std::string>{"200 through"});
}

TEST_F(Connections, AreKeptForHttp1UntilTheServerCloses) {
  start(Dialect::plain_http1);
  testing::Relay relay(port_);
  ClientOptions options = client_options(relay.port());
  options.url += "/base/";
  client_ = make_client(options);
  for (int count = 0; count < 3; ++count) EXPECT_HAS(ask({.target = "/a"}), "200 GET /base/a|");
  EXPECT_EQ(relay.connections(), 1);
  relay.cut();
  EXPECT_HAS(ask({.method = "POST"}), "200 POST");
}

TEST_F(Connections, AreFoundDeadByPing) {
  start();
  testing::Relay relay(port_);
  ClientOptions options = client_options(relay.port());
  options.ping_after = 20ms;
  options.ping_timeout = 1s;
  client_ = make_client(options);
  Response watch = open("/watch");
  EXPECT_EQ(read(watch.body), "first\n");
  EXPECT_EQ(loop_.run(with_timeout(1200ms, watch.body.read())).error().reason(), "Timeout");
  relay.stall();
  // The server may have acted on it, so it is neither repeated nor called unsent.
  EXPECT_HAS(ask({.method = "POST"}), "error[]: no response");
  EXPECT_HAS(loop_.run(watch.body.read()).error().message(), "no answer to a ping");
  EXPECT_EQ(ask({.target = "/who"}), "200 nobody");
}

TEST_F(Connections, GiveUpOnASilentHandshake) {
  start();
  testing::Relay relay(port_);
  relay.stall_all();
  ClientOptions options = client_options(relay.port());
  options.handshake_timeout = 50ms;
  EXPECT_HAS(ask(options, {}), "error[Unsent]: TLS handshake");
}

TEST_F(Connections, AreTurnedAwayPastTheLimit) {
  start(Dialect::http2, {.max_connections = 1});
  EXPECT_EQ(ask({.target = "/who"}), "200 nobody");
  EXPECT_HAS(ask(client_options(), {}), "error[Unsent]");
  EXPECT_EQ(ask({.target = "/who"}), "200 nobody");
}

}  // namespace
}  // namespace keelson::http
