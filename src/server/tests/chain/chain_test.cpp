#include "keelson/server/chain.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/base64url.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"

#include "src/client/tests/scripted_server.h"

// The real server, given the same audit policy, says what the chain must answer and record.
namespace keelson {
namespace {

constexpr std::string_view kAuditPolicy = R"(
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: None, userGroups: ["system:masters"]}
- {level: None, nonResourceURLs: ["/quiet*"]}
- {level: Request, verbs: [delete], omitStages: [RequestReceived]}
- {level: RequestResponse, resources: [{group: "", resources: [configmaps, "*/status"]}]}
- {level: None, namespaces: [unwatched]}
- {level: Metadata}
)";

constexpr std::string_view kRights = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: alice}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [hers], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [users], resourceNames: [bob], verbs: [impersonate]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: alice}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: alice}
subjects: [{kind: User, name: alice}]
)";

struct Audited {
  Audited() {
    EXPECT_TRUE(cluster.kubectl({"create", "-f", "-"}, kRights));
    EXPECT_TRUE(testing::eventually([&] {
      return cluster.request("GET", "/api/v1/namespaces/a/secrets/hers", {}, {.user = "alice"})
                 .status == 404;
    }));
  }

  testing::TemporaryFolder folder;
  std::string policy = folder.write("policy.yaml", kAuditPolicy);
  testing::ControlPlane cluster =
      testing::ControlPlane::start(
          {.api_server_flags = {"--audit-policy-file=" + policy,
                                "--audit-log-path=" + folder.path("real.log")},
           .users = {{.name = "alice", .groups = {"staff"}}}})
          .value();
};

Audited& real() {
  static Audited shared;
  return shared;
}

// Those of one request, without what differs from run to run.
std::vector<Value> events_in(const std::string& log, std::string_view id) {
  std::vector<Value> events;
  const std::string text = read_file(log).value();
  for (const std::string_view line : split(text, '\n')) {
    const Value event = parse_json(line).value_or(Value());
    if (event["auditID"].as_string() != id) continue;
    events.push_back(
        event.without("requestReceivedTimestamp").without("stageTimestamp").without("userAgent"));
  }
  return events;
}

Task<http::Response> test_endpoint(Call* call) {
  while (call->request.headers.contains("never-finish")) {
    call->annotate(fmt::format("example.com/at-{}", now().time_since_epoch().count()), "busy");
    co_await sleep_for(1ms);
  }
  if (const auto bytes = parse_integer(call->request.headers.get("reply-bytes"))) {
    co_return http::Response{.body = to_json(std::string(*bytes - 2, 'x'))};
  }
  co_return http::Response{.headers = call->request.headers,
                           .body = to_json(call->user->to_value())};
}

class ChainTest : public ::testing::Test {
 protected:
  void make(ChainOptions options = {}, audit::Options auditing = {}) {
    auditing.policy_file = real().policy;
    if (auditing.log_path.empty()) auditing.log_path = log_;
    backends_ = loop_.run(audit::Backends::start(auditing)).value();
    const Client client =
        Client::make(ClusterConfig::load(real().cluster.kubeconfig("admin", relay_.port())).value())
            .value();
    chain_ = Chain::make(client, std::move(options), backends_->sink(), test_endpoint).value();
  }

  http::Response begin(std::string method, std::string target, http::Headers headers = {},
                       std::string body = {}) {
    if (!headers.contains("authorization"))
      headers.add("authorization", "Bearer " + real().cluster.token("alice"));
    return loop_.run(
        chain_.value()({.method = std::move(method),
                        .target = std::move(target),
                        .headers = std::move(headers),
                        .body = std::move(body),
                        .peer = std::make_shared<const http::Peer>("127.0.0.1:1234")}));
  }
  testing::ApiReply finish(http::Response reply) {
    return {
        .status = reply.status,
        .body = parse_json(loop_.run(reply.body.read_all(1U << 20U)).value()).value_or(Value())};
  }

  testing::TemporaryFolder folder_;
  std::string log_ = folder_.path("audit.log");
  testing::Relay relay_{real().cluster.port()};
  Loop loop_;
  std::unique_ptr<audit::Backends> backends_;
  std::optional<Chain> chain_;
};

constexpr const char* kHers = "/api/v1/namespaces/a/secrets/hers";

TEST_F(ChainTest, RefusesAndRecordsAsTheRealServerDoes) {
  struct Case {
    std::string method;
    std::string target;
    http::Headers headers;
  };
  const std::vector<Case> cases = {
      {"GET", "/api/v1/secrets"},
      {"GET", "/api/v1/namespaces/a/secrets/his"},
      {"GET", "/api/v1/namespaces/unwatched/secrets/"},
      {"GET", "/api/v1/namespaces/a/secrets?fieldSelector=metadata.name%3Dhis"},
      {"GET", "/api/v1/namespaces/a/secrets?fieldSelector=metadata.name!%3Dhers&watch=false"},
      {"GET", "/api/v1/namespaces/a/pods?watch="},
      {"GET", "/api/v1/watch/namespaces/a/pods/b"},
      {"GET", "/api/v1/namespaces/a/secrets/hers%2Flog"},
      {"GET", "/api/v1/namespaces/a"},
      {"PUT", "/api/v1/namespaces/a/finalize"},
      {"PATCH", "/apis/apps/v1/namespaces/a/deployments/%3Cb%3E/scale"},
      {"DELETE", "/apis/apps/v1/namespaces/a/deployments"},
      {"DELETE", "/api/v1/nodes/a"},
      {"GET", "/metrics", {{"x-forwarded-for", "192.0.2.1, junk"}}},
      {"POST", "/quiet/please"},
      {"GET", kHers, {{"impersonate-user", "carol"}}},
      {"GET", kHers, {{"impersonate-user", "bob"}}},
      {"GET", kHers, {{"impersonate-user", "system:serviceaccount:a:b"}}},
      {"GET", kHers, {{"impersonate-user", "bob"}, {"impersonate-group", "system:masters"}}},
      {"GET", kHers, {{"impersonate-user", "bob"}, {"impersonate-uid", "7"}}},
      {"GET", kHers, {{"impersonate-user", "bob"}, {"impersonate-extra-a%2fb", "c"}}},
  };
  make();
  for (std::size_t i = 0; i < cases.size(); ++i) {
    auto [method, target, headers] = cases[i];
    SCOPED_TRACE(fmt::format("{}: {} {}", i, method, target));
    const std::string id = fmt::format("case-{}", i);
    headers.add("audit-id", id);
    testing::RequestOptions options{.user = "alice"};
    for (const auto& [name, value] : headers.fields())
      options.headers.push_back(fmt::format("{}: {}", name, value));
    const testing::ApiReply expected = real().cluster.request(method, target, {}, options);
    ASSERT_EQ(expected.status, 403);
    EXPECT_EQ(finish(begin(method, target, headers)).body, expected.body);
    const std::vector<Value> recorded = events_in(log_, id);
    const std::string real_log = real().folder.path("real.log");
    EXPECT_TRUE(
        testing::eventually([&] { return events_in(real_log, id).size() >= recorded.size(); }, 5s));
    EXPECT_EQ(Value::array(recorded), Value::array(events_in(real_log, id)));
  }
}

TEST_F(ChainTest, PassesWhatIsAllowedAndNothingElse) {
  make({.anonymous_auth = false});
  EXPECT_EQ(finish(begin("GET", kHers)).body["username"], "alice");
  EXPECT_EQ(begin("GET", "/api/v1/secrets?watch=1&fieldSelector=metadata.name=hers").status, 200);
  EXPECT_EQ(begin("GET", "/readyz", {{"authorization", ""}}).status, 200);
  EXPECT_EQ(begin("GET", "/version", {{"authorization", ""}}).status, 401);
  EXPECT_EQ(begin("GET", kHers, {{"authorization", "Bearer wrong"}, {"audit-id", "wrong"}}).status,
            401);
  EXPECT_EQ(events_in(log_, "wrong").at(0)["responseStatus"]["code"], 401);
  EXPECT_FALSE(read_file(log_).value().contains(real().cluster.token("alice")));
  EXPECT_EQ(begin("GET", kHers, {{"impersonate-group", "system:masters"}}).status, 500);
  for (const char* odd :
       {"/api/v1/namespaces/a/secrets/hers/../his", "/api/v1/namespaces//secrets/hers",
        "//api/v1/secrets", "/api/v1/secrets?timeout=soon", "/%zz"}) {
    EXPECT_EQ(begin("GET", odd, {{"audit-id", odd}}).status, 400) << odd;
    EXPECT_EQ(events_in(log_, odd).size(), 1U) << odd;
  }
  EXPECT_EQ(begin("POST", "/api/v1/namespaces/a/configmaps", {}, std::string((3U << 20U) + 1, ' '))
                .status,
            413);
}

TEST_F(ChainTest, FailsClosedButForWhatItRemembers) {
  make({.access = {.token_lifetime = 1h, .allow_lifetime = 1h}});
  ASSERT_EQ(begin("GET", kHers).status, 200);
  relay_.refuse();
  EXPECT_EQ(begin("GET", kHers).status, 200);
  EXPECT_EQ(begin("GET", "/api/v1/namespaces/b/secrets/hers").status, 503);
  EXPECT_EQ(begin("GET", kHers, {{"authorization", "Bearer " + real().cluster.token()}}).status,
            503);
}

TEST_F(ChainTest, ATimeoutWhileTheHandlerAnnotatesGivesOneWholeRecord) {
  make();
  ASSERT_EQ(begin("GET", kHers).status, 200);
  EXPECT_EQ(finish(begin("GET", std::string(kHers) + "?timeout=1s",
                         {{"never-finish", "1"}, {"audit-id", "slow"}}))
                .status,
            504);
  const std::vector<Value> events = events_in(log_, "slow");
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[1]["stage"], "ResponseComplete");
  EXPECT_EQ(events[1]["responseStatus"]["reason"], "Timeout");
  EXPECT_GT(events[1]["annotations"].size(), 2U);
}

TEST_F(ChainTest, RecordsBodiesAtTheLevelAsked) {
  make();
  const std::string body = R"({"metadata":{"name":"made"}})";
  finish(begin("POST", "/api/v1/namespaces/a/configmaps", {{"audit-id", "body"}}, body));
  const Value event = events_in(log_, "body").at(1);
  EXPECT_EQ(to_json(event["requestObject"]), body);
  EXPECT_EQ(event["responseObject"]["username"], "alice");
  EXPECT_EQ(event["objectRef"]["name"], "made");
}

TEST_F(ChainTest, RecordsAResponseOf4MiBAndOnlyPassesALargerOne) {
  make();
  for (const std::size_t bytes : {4U << 20U, 40U << 20U}) {
    const std::string id = std::to_string(bytes);
    http::Response reply = begin("POST", "/api/v1/namespaces/a/configmaps",
                                 {{"audit-id", id}, {"reply-bytes", id}}, "{}");
    EXPECT_EQ(loop_.run(reply.body.read_all(bytes)).value().size(), bytes);
    const Value event = events_in(log_, id).at(1);
    EXPECT_EQ(event.contains("responseObject"), bytes == 4U << 20U);
    EXPECT_EQ(event["annotations"].contains("audit.k8s.io/truncated"), bytes > 4U << 20U);
  }
}

TEST_F(ChainTest, AReplyHoldsItsPlaceInEveryChainUntilItsLastBytesAreHandedOver) {
  const ChainOptions options{.max_reads_in_flight = 1};
  make(options);
  http::Response held = begin("GET", kHers);
  make(options);
  EXPECT_EQ(begin("GET", kHers).headers.get("retry-after"), "1");
  EXPECT_EQ(begin("GET", "/api/v1/secrets?watch=1&fieldSelector=metadata.name=hers").status, 200);
  EXPECT_EQ(loop_.run(held.body.read()).value().size(), held.body.length());
  EXPECT_EQ(begin("GET", kHers).status, 200);
}

TEST_F(ChainTest, ATimeoutCutsOnlyAReplyThatHasBytesLeft) {
  make();
  finish(begin("GET", kHers));
  const std::string target = std::string(kHers) + "?timeout=1s";
  http::Response unread = begin("GET", target);
  http::Response whole = begin("GET", target);
  ASSERT_EQ(loop_.run(whole.body.read()).value().size(), whole.body.length());
  loop_.run(scripted::pass_time(1100ms));
  EXPECT_TRUE(loop_.run(whole.body.read()).has_value());
  EXPECT_FALSE(loop_.run(unread.body.read()).has_value());
}

TEST_F(ChainTest, ReadsNoBodyOfAReadOrAHealthCheck) {
  make({.max_body_bytes = 1});
  EXPECT_EQ(begin("GET", kHers, {}, "large").status, 200);
  EXPECT_EQ(begin("POST", "/healthz", {{"authorization", ""}}, "large").status, 200);
}

TEST_F(ChainTest, TakesATokenOutOfTheWebSocketProtocols) {
  make();
  const auto open = [&](std::string_view token, std::string authorization) {
    const std::string text = encode_base64url(token);
    return begin("GET", kHers,
                 {{"authorization", std::move(authorization)},
                  {"upgrade", "websocket"},
                  {"sec-websocket-protocol", "a, base64url.bearer.authorization.k8s.io." + text}});
  };
  const std::string token = real().cluster.token("alice");
  EXPECT_EQ(finish(open(token, "")).body["username"], "alice");
  EXPECT_EQ(open("wrong", "").status, 401);
  EXPECT_EQ(open("wrong", "Bearer " + token).headers.get("sec-websocket-protocol"), "a");
}

TEST_F(ChainTest, AFullDiskRefusesRequestsOnlyWhenStrict) {
  make({}, {.log_path = "/dev/full"});
  EXPECT_EQ(begin("GET", kHers).status, 200);
  make({}, {.log_path = "/dev/full", .log = {.mode = "blocking-strict"}});
  EXPECT_EQ(begin("GET", kHers).status, 500);
}

TEST_F(ChainTest, AnswersAPreflightBeforeAuthentication) {
  make({.cors_allowed_origins = {R"(//example\.com$)"}});
  const http::Response allowed = begin(
      "OPTIONS", kHers, {{"origin", "https://example.com"}, {"authorization", "Bearer wrong"}});
  EXPECT_EQ(allowed.status, 204);
  EXPECT_EQ(allowed.headers.get("access-control-allow-origin"), "https://example.com");
  EXPECT_FALSE(begin("GET", kHers, {{"origin", "https://example.com.test"}})
                   .headers.contains("access-control-allow-origin"));
}

}  // namespace
}  // namespace keelson
