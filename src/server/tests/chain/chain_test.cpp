#include "keelson/api/protobuf.h"
#include "keelson/base/base64url.h"

#include "src/client/tests/scripted_server.h"
#include "src/server/tests/chain/fixture.h"

// The real server, given the same audit policy, says what the chain must answer and record.
namespace keelson {
namespace {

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

TEST_F(ChainTest, RecordsWhatItPassesAsTheRealServerDoes) {
  const auto object = [](std::string_view kind, std::string_view name) {
    return Value::map(
        {{"apiVersion", "v1"}, {"kind", kind}, {"metadata", Value::map({{"name", name}})}});
  };
  const auto compared = [](const Value& event) {
    return Value::array({event["objectRef"], event["responseStatus"], event["responseObject"],
                         event.at({"requestObject", "metadata", "name"})});
  };
  make();
  int count = 0;
  for (const std::string_view type :
       {std::string_view("application/json"), protobuf::kContentType}) {
    const std::string name = fmt::format("made-{}", count);
    const std::vector<std::tuple<std::string, std::string, Value>> requests = {
        {"POST", "serviceaccounts", object("ServiceAccount", name)},
        {"POST", "serviceaccounts", object("ServiceAccount", name)},
        {"DELETE", "serviceaccounts/missing", Value()},
        {"POST", "configmaps", object("ConfigMap", name).with({"data", "a"}, "b")},
        {"PUT", "configmaps/" + name,
         object("ConfigMap", name).with({"metadata", "resourceVersion"}, "1")},
        {"GET", "configmaps", Value()},
        {"DELETE", "configmaps/" + name, Value()}};
    for (const auto& [method, path, sent] : requests) {
      SCOPED_TRACE(fmt::format("{} {} in {}", method, path, type));
      const std::string id = fmt::format("passed-{}", count++);
      std::string bytes =
          type == protobuf::kContentType ? protobuf::encode(sent).value_or("") : to_json(sent);
      if (sent.is_null()) bytes.clear();
      finish(begin(method, "/api/v1/namespaces/default/" + path,
                   {{"forward", "1"},
                    {"audit-id", id},
                    {"content-type", std::string(type)},
                    {"accept", std::string(type)}},
                   bytes));
      const std::vector<Value> ours = events_in(log_, id);
      const auto theirs = [&] { return events_in(real().folder.path("real.log"), id); };
      ASSERT_TRUE(testing::eventually([&] { return theirs().size() == ours.size(); }));
      EXPECT_EQ(compared(ours.back()), compared(theirs().back()));
    }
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
