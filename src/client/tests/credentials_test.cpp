#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/testing/folder.h"

#include "src/client/signed_transport.h"
#include "src/client/tests/scripted_server.h"

namespace keelson::detail {
namespace {

using scripted::pass_time;

class SignedTest : public ::testing::Test {
 public:
  explicit SignedTest(Loop::Time time = Loop::Time::simulated) : loop(time) {}

  void connect() {
    const auto replace_tls = [this](http::ClientTls next) -> Result<> {
      if (next.key.contains("mismatched")) return Error("the key is another certificate's");
      tls = std::move(next);
      return {};
    };
    const auto to_script = [&](const http::ClientOptions& options) {
      tls = options.tls;
      return SignedTransport::Connection{server, replace_tls};
    };
    transport = SignedTransport::make(config, to_script).value();
  }

  // The request's Authorization header, or why it was not sent.
  std::string authorization(int status = 200, http::Headers headers = {}) {
    server->replies = {{.status = status}};
    const auto response = loop.run(transport->send({.headers = std::move(headers)}));
    if (!response) return response.error().within(response.error().reason()).message();
    return std::string(server->received.back().request.headers.get("authorization"));
  }

  Loop loop;
  testing::TemporaryFolder folder;
  ClusterConfig config{.connection = {.url = "https://127.0.0.1:1"}};
  std::shared_ptr<scripted::Server> server = std::make_shared<scripted::Server>();
  http::ClientTls tls;
  std::shared_ptr<SignedTransport> transport;
};

TEST_F(SignedTest, FollowsATokenFileAndKeepsTheLastGoodToken) {
  config.token_file = folder.write("token", "\xEF\xBB\xBFone\r\n");
  connect();
  folder.write("token", "two");
  EXPECT_EQ(authorization(), "Bearer one");
  loop.run(pass_time(50s));
  EXPECT_EQ(authorization(401), "Bearer two");
  folder.write("token", "three");
  loop.run(pass_time(1s));
  EXPECT_EQ(authorization(), "Bearer three");
  folder.write("token", "");
  loop.run(pass_time(50s));
  EXPECT_EQ(authorization(), "Bearer three");
}

TEST_F(SignedTest, FollowsCertificatesOnceThePairIsWhole) {
  config.authorities_file = folder.write("ca", "-----BEGIN one");
  config.certificate_file = folder.write("crt", "-----BEGIN one");
  config.key_file = folder.write("key", "-----BEGIN one");
  connect();
  folder.write("key", "-----BEGIN mismatched");
  loop.run(pass_time(50s));
  EXPECT_EQ(authorization(), "");
  EXPECT_EQ(tls.key, "-----BEGIN one");
  for (const char* name : {"ca", "crt", "key"}) folder.write(name, "-----BEGIN two");
  loop.run(pass_time(50s));
  EXPECT_EQ(authorization(), "");
  EXPECT_EQ(tls, (http::ClientTls{"-----BEGIN two", "-----BEGIN two", "-----BEGIN two"}));
}

TEST_F(SignedTest, SendsNoCredentialsWithoutTls) {
  config.connection.url = "http://127.0.0.1:1";
  config.token = "t";
  config.headers.set("authorization", "Basic YTpi");
  connect();
  EXPECT_EQ(authorization(), "");
}

TEST_F(SignedTest, NeverMixesItsIdentityIntoARequestsOwn) {
  config.token = "t";
  config.headers = {{"impersonate-user", "ours"}, {"impersonate-group", "admins"}};
  connect();
  EXPECT_EQ(authorization(200, {{"authorization", "Bearer theirs"}}), "Bearer theirs");
  EXPECT_EQ(authorization(200, {{"impersonate-user", "theirs"}}), "Bearer t");
  EXPECT_FALSE(server->received.back().request.headers.contains("impersonate-group"));
}

class ExecTest : public SignedTest {
 public:
  explicit ExecTest(Loop::Time time = Loop::Time::real) : SignedTest(time) {}

  // The script finds the number of its run in $run, and `credential` prints a status.
  void use_plugin(const std::string& script) {
    const std::string start = R"sh(cd "$FOLDER" || exit; echo >> runs; run=$(wc -l < runs)
credential() {
  echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{'"$1"'}}'
}
)sh";
    config.exec = Value::map(
        {{"apiVersion", "client.authentication.k8s.io/v1"},
         {"command", "sh"},
         {"args", Value::array({"-c", start + script})},
         {"env", Value::array({Value::map({{"name", "FOLDER"}, {"value", folder.path()}})})},
         {"interactiveMode", "Never"},
         {"provideClusterInfo", true}});
    connect();
  }
};

Task<> send_a_request(http::Transport* transport) {
  const Result<http::Response> response = co_await transport->send({});
  EXPECT_TRUE(response);
}

TEST_F(ExecTest, RunsOnceForManyRequestsAndAgainAfterA401) {
  use_plugin(R"(echo "$KUBERNETES_EXEC_INFO" > info; credential "\"token\":\"t$run\"")");
  server->replies.assign(5, {});
  Scope scope;
  for (int index = 0; index < 5; ++index) scope.spawn(send_a_request(transport.get()));
  loop.run(scope.join());
  EXPECT_EQ(authorization(401), "Bearer t1");
  EXPECT_EQ(server->received.size(), 6U);
  EXPECT_EQ(authorization(), "Bearer t2");
  const Value info = parse_json(read_file(folder.path("info")).value()).value();
  EXPECT_EQ(info.at({"spec", "cluster", "server"}), Value(config.connection.url));
  EXPECT_EQ(info.at({"spec", "interactive"}), Value(false));
}

TEST_F(ExecTest, ReplacesACertificateThatHasExpired) {
  use_plugin(R"(credential "\"clientCertificateData\":\"c$run\",\"clientKeyData\":\"k\",
                            \"expirationTimestamp\":\"2020-01-01T00:00:00Z\"")");
  EXPECT_EQ(authorization(), "");
  EXPECT_EQ(tls.certificate, "c1");
  loop.run(pass_time(1s));
  EXPECT_EQ(authorization(), "");
  EXPECT_EQ(tls.certificate, "c2");
}

TEST_F(ExecTest, AFailureNamesItsCauseAndNotWhatWasPrinted) {
  for (const auto& [script, cause] : std::vector<std::pair<std::string, std::string>>{
           {"echo hunter2; exit 3", "exited with code 3"},
           {"echo hunter2", "did not print an ExecCredential"},
           {R"(credential '"token":"hunter2"' | sed s,/v1,/v2,)", "asks for"},
           {R"(credential '"clientKeyData":"hunter2"')", "only one of"},
           {"credential", "neither a token"},
           {"head -c 10000000000 /dev/zero", "more than the limit"}}) {
    use_plugin(script);
    const std::string failure = authorization();
    EXPECT_TRUE(failure.starts_with(R"(Unsent: exec plugin "sh")") && failure.contains(cause))
        << failure;
    EXPECT_FALSE(failure.contains("hunter2"));
  }
  config.exec = config.exec.with("command", folder.path("missing")).with("installHint", "Get it.");
  connect();
  EXPECT_TRUE(authorization().ends_with("No such file or directory. Get it."));
}

TEST_F(ExecTest, APluginMayPrint1MiB) {
  const std::string padded = R"({ credential '"token":"t"'; yes ' '; } | head -c )";
  use_plugin(padded + "1048576");
  EXPECT_EQ(authorization(), "Bearer t");
  use_plugin(padded + "1048577");
  EXPECT_TRUE(authorization().contains("more than the limit"));
}

TEST_F(ExecTest, AHangingPluginBlocksNothingAndEndsWithItsClient) {
  use_plugin("echo $$ > draft; mv draft pid; exec sleep 100");
  for (int tries = 0; tries < 3000 && !read_file(folder.path("pid")); ++tries) {
    EXPECT_EQ(loop.run(with_timeout(20ms, transport->send({}))).error().reason(), "Timeout");
  }
  const std::string process = "/proc/" + std::string(trim(read_file(folder.path("pid")).value()));
  EXPECT_TRUE(read_file(process + "/stat"));
  transport.reset();
  EXPECT_FALSE(read_file(process + "/stat"));
}

class SlowExecTest : public ExecTest {
 public:
  SlowExecTest() : ExecTest(Loop::Time::simulated) {}
};

TEST_F(SlowExecTest, APluginHasAMinute) {
  use_plugin("exec sleep 100");
  const Instant start = now();
  EXPECT_TRUE(authorization().starts_with("Unsent: exec plugin"));
  EXPECT_EQ(now() - start, 1min);
}

}  // namespace
}  // namespace keelson::detail
