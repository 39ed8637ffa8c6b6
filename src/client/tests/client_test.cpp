#include "keelson/client/client.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/metrics.h"
#include "keelson/testing/http.h"

#include "src/client/tests/scripted_server.h"

namespace keelson {
namespace {

using scripted::lost;
using scripted::ok;
using scripted::refused;
using scripted::Reply;

class ClientTest : public ::testing::Test {
 public:
  template <class T>
  T answered(std::deque<Reply> replies, Task<T> task) {
    server->replies = std::move(replies);
    server->received.clear();
    return loop.run(std::move(task));
  }
  const http::Request& sent() const { return server->received.back().request; }
  std::string sent_line() const { return sent().method + " " + sent().target; }

  Loop loop{Loop::Time::simulated};
  std::shared_ptr<scripted::Server> server = std::make_shared<scripted::Server>();
  Client client{server, {.name = "tester", .max_in_flight = 2}};
  Object secret = Object::make(resources::secrets(), "ns", "s");
};

TEST_F(ClientTest, EscapesNamesAndSelectors) {
  ASSERT_TRUE(answered({ok("{}")}, client.get(resources::roles(), Key("ns", "system:a b?c#"))));
  EXPECT_EQ(sent_line(),
            "GET /apis/rbac.authorization.k8s.io/v1/namespaces/ns/roles/system%3Aa%20b%3Fc%23");
  EXPECT_EQ(sent().headers.get("user-agent"), "tester");
  const Query query{.resource = resources::nodes(),
                    .ns = "ignored",
                    .fields = FieldSelector::parse("metadata.name=a&watch").value()};
  ASSERT_TRUE(answered({ok(R"({"items":null})")}, client.list(query)));
  EXPECT_EQ(sent_line(), "GET /api/v1/nodes?fieldSelector=metadata.name%3Da%26watch&limit=500");
}

TEST_F(ClientTest, RefusesAListInAnotherFormatByItsName) {
  const auto list_as = [&](const std::string& type) {
    return answered({{.body = R"({"items":[]})", .headers = {{"content-type", type}}}},
                    client.list({.resource = resources::pods()}));
  };
  EXPECT_TRUE(list_as("Application/JSON ; charset=utf-8"));
  const Error error = list_as("application/vnd.kubernetes.protobuf;stream=watch").error();
  EXPECT_EQ(error.reason(), "Malformed");
  EXPECT_TRUE(error.message().contains("application/vnd.kubernetes.protobuf")) << error.message();
}

TEST_F(ClientTest, NeverWritesBackWhatItCouldNotRead) {
  const Reply list = ok(R"({"items":[{"metadata":{"namespace":"n","name":"a"},"spec":[1e999]}]})");
  const Object odd = answered({list}, client.list({.resource = resources::pods()})).value().at(0);
  EXPECT_EQ(answered({}, client.update(resources::pods(), odd)).error().reason(), "Unsent");
  EXPECT_TRUE(answered({ok("{}")}, client.update(resources::pods(), odd.without({"spec"}))));
}

TEST_F(ClientTest, NeverSendsANameThatWouldMeanAnotherPath) {
  for (const Key& key : {Key("ns", ""), Key("ns", ".."), Key("ns", "a/status"), Key("ns", "a%2Fb"),
                         Key("", "a"), Key(".", "a")}) {
    EXPECT_EQ(answered({}, client.remove(resources::secrets(), key)).error().reason(), "Unsent");
    EXPECT_TRUE(server->received.empty()) << key.text();
  }
}

TEST_F(ClientTest, RetriesOnlyWhatIsSafe) {
  struct Case {
    Reply first;
    bool retries_read = false;
    bool retries_write = false;
  };
  const http::Headers later = {{"retry-after", "2"}};
  const std::vector<Case> cases = {
      {refused(429, "TooManyRequests", later), true, true},
      {refused(429, "TooManyRequests"), false, false},
      {refused(429, "TooManyRequests", {{"retry-after", "600"}}), false, false},
      {refused(504, "Timeout", later), true, false},
      {refused(503, "ServiceUnavailable"), false, false},
      {refused(409, "Conflict", later), false, false},
      {lost(), true, false},
      {ok("{", scripted::Ending::reset), true, false},
      {lost("Unsent"), false, false},
  };
  for (const auto& [first, retries_read, retries_write] : cases) {
    SCOPED_TRACE(first.body);
    EXPECT_EQ(
        answered({first, ok("{}")}, client.get(resources::secrets(), secret.key())).has_value(),
        retries_read);
    EXPECT_EQ(answered({first, ok("{}")}, client.create(resources::secrets(), secret)).has_value(),
              retries_write);
  }
}

TEST_F(ClientTest, WaitsAsToldAndGivesUpAfterTenRetries) {
  const auto counted = [] {
    return testing::metric_sum(metrics::render(), "keelson_client_requests_total",
                               {R"(method="PUT")", R"(code="429")"});
  };
  const double before = counted();
  const std::deque<Reply> busy(20, refused(429, "TooManyRequests", {{"retry-after", "2"}}));
  EXPECT_EQ(answered(busy, client.update(resources::secrets(), secret)).error().code(), 429);
  ASSERT_EQ(server->received.size(), 11U);
  EXPECT_GE(server->received[1].time - server->received[0].time, 2s);
  EXPECT_EQ(counted() - before, 11);
}

TEST_F(ClientTest, TimesOutWithAnUnknownOutcome) {
  const Instant start = now();
  const Error error =
      answered({ok("{", scripted::Ending::silence)}, client.create(resources::secrets(), secret))
          .error();
  EXPECT_EQ(error.reason(), "Timeout");
  EXPECT_EQ(error.code(), 0);
  EXPECT_EQ(now() - start, 75s);
}

Task<> get_a_node(Client client) {
  const Result<Object> node = co_await client.get(resources::nodes(), Key("", "n"));
  EXPECT_TRUE(node);
}

TEST_F(ClientTest, BoundsRequestsInFlightWithoutTimingOutTheQueue) {
  server->replies.assign(6, {.delay = 60s});
  const Instant start = now();
  Scope scope;
  for (int index = 0; index < 6; ++index) scope.spawn(get_a_node(client));
  loop.run(scope.join());
  EXPECT_EQ(now() - start, 180s);
}

TEST_F(ClientTest, ATaskOutlivesItsClient) {
  auto task = Client(server).get(resources::nodes(), Key("", "n"));
  EXPECT_TRUE(answered({ok("{}")}, std::move(task)));
}

TEST_F(ClientTest, HidesWhatTheServerSaysOfASecret) {
  const std::vector<std::tuple<int, std::string, std::string>> cases = {
      {422,
       scripted::status(422, "Invalid", "hunter2",
                        R"({"field":"patch","reason":"FieldValueInvalid","message":"hunter2"},)"
                        R"({"field":"type","message":"field is immutable"})"),
       "patch: Invalid value; type: field is immutable"},
      {400, scripted::status(400, "BadRequest", "cannot decode hunter2"), "400 BadRequest"},
      {500, scripted::status(500, "", "expected string, got hunter2"), "500 InternalError"},
      {403, scripted::status(403, "", R"(admission webhook "w" denied the request: hunter2)"),
       R"(admission webhook "w" denied)"},
      {403,
       scripted::status(
           403, "",
           R"(secrets "s" is forbidden: ValidatingAdmissionPolicy 'p' denied request: hunter2)"),
       "'p' denied"},
      {400, scripted::status(400, "", "got hunter2 and ValidatingAdmissionPolicy 'p' denied it"),
       "400"},
      {500,
       scripted::status(500, "", R"(Internal error occurred: failed calling webhook "w": hunter2)"),
       R"(failed calling webhook "w")"},
      {403, scripted::status(403, "Forbidden", "user may not create secrets"), "user may not"},
      {401, scripted::status(401, "Unauthorized", "bad token hunter2"), "Unauthorized"},
      {502, "<html>Authorization: Bearer hunter2</html>", "502"},
  };
  for (const auto& [code, body, kept] : cases) {
    const Error error =
        answered({{.status = code, .body = body}}, client.update(resources::secrets(), secret))
            .error();
    EXPECT_EQ(error.code(), code);
    EXPECT_TRUE(error.message().contains(kept)) << error.message();
    EXPECT_FALSE(error.message().contains("hunter2")) << error.message();
  }
  const Object other = Object::make(resources::config_maps(), "secrets", "secrets");
  EXPECT_EQ(answered({refused(400, "BadRequest")}, client.update(resources::config_maps(), other))
                .error()
                .message(),
            "refused");
}

TEST_F(ClientTest, LogsEachWarningOnceAndNoneOfASecret) {
  const Reply old{.headers = {{"warning", R"(299 - "v1 is \"old\"")"}}};
  ::testing::internal::CaptureStderr();
  EXPECT_TRUE(answered({old}, client.get(resources::nodes(), Key("", "n"))));
  EXPECT_TRUE(answered({old}, client.get(resources::nodes(), Key("", "n"))));
  EXPECT_TRUE(answered({{.headers = {{"warning", R"(299 - "weak: hunter2")"}}}},
                       client.create(resources::secrets(), secret)));
  const std::string logged = ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(logged.contains("v1 is")) << logged;
  EXPECT_EQ(logged.find("v1 is"), logged.rfind("v1 is"));
  EXPECT_FALSE(logged.contains("hunter2"));
}

TEST_F(ClientTest, ListsAgainInOnePageWhenAContinueTokenExpires) {
  const auto objects =
      answered({ok(R"({"metadata":{"continue":"t"},"items":[{"metadata":{"name":"gone"}}]})"),
                refused(410, "Expired"), ok(R"({"items":[{"metadata":{"name":"a"}}]})")},
               client.list({.resource = resources::nodes()}));
  ASSERT_EQ(objects.value().size(), 1U);
  EXPECT_EQ(objects->front().value(), Object::make(resources::nodes(), "", "a").value());
  EXPECT_EQ(sent_line(), "GET /api/v1/nodes");
}

TEST_F(ClientTest, DiscoveryRemembersAnswersButNotMisses) {
  const Reply before =
      ok(R"({"resources":[{"name":"as/status","kind":"A"},{"name":"as","kind":"A"}]})");
  const Reply after = ok(R"({"resources":[{"name":"bs","kind":"B","namespaced":true}]})");
  EXPECT_EQ(answered({refused(404, "NotFound")}, client.find_kind("g/v1", "A")).error().reason(),
            "NotFound");
  EXPECT_EQ(answered({before}, client.find_kind("g/v1", "A")).value(),
            (Resource{"g", "v1", "as", "A", false}));
  EXPECT_TRUE(answered({}, client.find_kind("g/v1", "A")));
  loop.run(scripted::pass_time(1s));
  EXPECT_EQ(answered({after}, client.find_kind("g/v1", "B")).value().plural, "bs");
}

TEST_F(ClientTest, DiscoveryGoesPastABrokenGroup) {
  const auto found = answered({ok(R"({"groups":[{"versions":[{"groupVersion":"broken/v1"}]},)"
                                  R"({"versions":[{"groupVersion":"g/v1"}]}]})"),
                               ok(R"({"resources":[{"name":"others","shortNames":["widget"]}]})"),
                               refused(503, "ServiceUnavailable"),
                               ok(R"({"resources":[{"name":"widgets","kind":"Widget"}]})")},
                              client.find_resource("Widget"));
  EXPECT_EQ(found.value().qualified_name(), "widgets.g");
}

}  // namespace
}  // namespace keelson
