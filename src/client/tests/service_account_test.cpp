#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/async/scope.h"
#include "keelson/client/client.h"

#include "src/client/signed_transport.h"
#include "src/client/tests/scripted_server.h"

namespace keelson {
namespace {

using scripted::ok;
using scripted::refused;

scripted::Reply issued(std::string_view token) {
  return ok(
      fmt::format(R"({{"spec":{{"expirationSeconds":3600}},"status":{{"token":"{}"}}}})", token));
}

// The parent's requests reach `own`, and those of the second connection reach `anonymous`.
class ServiceAccountTest : public ::testing::Test {
 public:
  Client make_parent(std::string url = "https://127.0.0.1:1") {
    const ClusterConfig config{
        .connection = {.url = std::move(url), .tls = {.certificate = "mine", .key = "mine"}},
        .token = "parent",
        .headers = {{"impersonate-user", "root"}, {"impersonate-group", "all"}, {"x-route", "a"}}};
    const auto connect = [this](http::ClientOptions options) {
      connections.push_back(std::move(options.tls));
      return detail::SignedTransport::Connection{connections.size() == 1 ? own : anonymous,
                                                 [](http::ClientTls) { return Result<>(); }};
    };
    return Client(detail::SignedTransport::make(config, connect).value());
  }
  // The Authorization header that a request carries, or its error.
  std::string ask(const Client& client, scripted::Reply reply = ok("{}")) {
    anonymous->replies = {std::move(reply)};
    const Result<Value> answer = loop.run(client.call({.target = "/version"}));
    if (!answer) return fmt::format("{}: {}", answer.error().reason(), answer.error().message());
    return std::string(anonymous->received.back().request.headers.get("authorization"));
  }

  Loop loop{Loop::Time::simulated};
  std::shared_ptr<scripted::Server> own = std::make_shared<scripted::Server>();
  std::shared_ptr<scripted::Server> anonymous = std::make_shared<scripted::Server>();
  std::vector<http::ClientTls> connections;
  Client parent = make_parent();
  Client worker = parent.with({.name = "worker", .service_account = Key("system", "worker")});
};

TEST_F(ServiceAccountTest, AccountsShareOneConnectionThatHasNothingOfTheParents) {
  EXPECT_EQ(connections.size(), 1U);
  own->replies = {refused(404, "NotFound"), refused(409, "AlreadyExists"), issued("a"),
                  issued("b")};
  EXPECT_EQ(ask(worker), "Bearer a");
  EXPECT_EQ(own->received.at(1).request.target,
            "/api/v1/namespaces/system/serviceaccounts?fieldManager=keelson");
  EXPECT_EQ(ask(parent.with({.service_account = Key("system", "other")})), "Bearer b");
  EXPECT_EQ(ask(worker.with({.name = "renamed"})), "Bearer a");
  ASSERT_EQ(connections.size(), 2U);
  EXPECT_EQ(connections.back(), http::ClientTls());
  const http::Headers& headers = anonymous->received.back().request.headers;
  EXPECT_EQ(headers.get("user-agent"), "renamed");
  EXPECT_EQ(headers.get("x-route"), "a");
  EXPECT_FALSE(headers.contains("impersonate-user") || headers.contains("impersonate-group"));
}

Task<> call_ten_at_once(Client client) {
  Scope calls;
  for (int count = 0; count < 10; ++count) {
    calls.spawn([](Client caller) -> Task<> { EXPECT_TRUE(co_await caller.call({})); }(client));
  }
  co_await calls.join();
}

TEST_F(ServiceAccountTest, WaitersShareOneTokenRequest) {
  own->replies = {issued("a")};
  own->replies.front().delay = 1s;
  anonymous->replies.assign(10, ok("{}"));
  loop.run(call_ten_at_once(worker));
  EXPECT_EQ(own->received.size(), 1U);
}

TEST_F(ServiceAccountTest, RenewsEarlyAndAfterARefusal) {
  own->replies = {issued("a"), refused(403, "Forbidden"), issued("b"), issued("c")};
  EXPECT_EQ(ask(worker), "Bearer a");
  loop.run(scripted::pass_time(50min));
  for (const std::string_view expected : {"Bearer a", "Bearer a", "Bearer b"}) {
    EXPECT_EQ(ask(worker), expected);
    loop.run(scripted::pass_time(10s));
  }
  EXPECT_TRUE(ask(worker, refused(401, "Unauthorized")).starts_with("Unauthorized"));
  EXPECT_EQ(ask(worker), "Bearer c");
}

TEST_F(ServiceAccountTest, SendsNothingWithoutATokenAndPacesItsAttempts) {
  own->replies = {refused(403, "Forbidden"), ok("{}"), issued("a")};
  for (int count = 0; count < 3; ++count) {
    EXPECT_EQ(ask(worker), R"(Unsent: cannot act as the ServiceAccount "system/worker": refused)");
  }
  EXPECT_EQ(own->received.size(), 1U);
  loop.run(scripted::pass_time(5s));
  EXPECT_TRUE(ask(worker).ends_with("holds no token"));
  EXPECT_TRUE(anonymous->received.empty());
  loop.run(scripted::pass_time(5s));
  EXPECT_EQ(ask(worker), "Bearer a");
}

TEST_F(ServiceAccountTest, RefusesAServerWithoutTls) {
  const Client plain = make_parent("http://127.0.0.1:1").with(worker.options());
  EXPECT_TRUE(ask(plain).ends_with("whose URL is https"));
  EXPECT_TRUE(anonymous->received.empty());
}

TEST_F(ServiceAccountTest, SetsTheHeaderOverAnyOtherTransport) {
  own->replies = {issued("a"), ok("{}")};
  ASSERT_TRUE(loop.run(Client(own, worker.options()).call({})));
  EXPECT_FALSE(own->received.at(0).request.headers.contains("authorization"));
  EXPECT_EQ(own->received.at(1).request.headers.get("authorization"), "Bearer a");
}

}  // namespace
}  // namespace keelson
