#include "src/http/tests/server_fixture.h"

namespace keelson::http {
namespace {

// What holds in every version of the protocol.
class Exchange : public ServerFixture, public ::testing::WithParamInterface<Dialect> {};

INSTANTIATE_TEST_SUITE_P(Dialects, Exchange,
                         ::testing::Values(Dialect::plain_http1, Dialect::secure_http1,
                                           Dialect::http2));

Task<> keep_outcome(Task<Result<Response>> sending, std::string* outcome) {
  *outcome = co_await outcome_of(std::move(sending));
}

Task<> drain_and_tell(Server* server, bool* drained) {
  co_await server->drain();
  *drained = true;
}

TEST_P(Exchange, CarriesBodiesOfEverySize) {
  start(GetParam());
  for (const std::size_t size : {0, 1, 16'375, 16'384, 65'536, 262'144, 5'000'001}) {
    std::string body(size, '\0');
    for (std::size_t at = 0; at < size; ++at) body[at] = static_cast<char>(at % 251);
    EXPECT_TRUE(ask({.method = "POST", .target = "/echo", .body = body}) == "200 " + body) << size;
  }
}

TEST_P(Exchange, WritesItsOwnFraming) {
  start(GetParam());
  const std::string seen = ask({.target = "/fields?a=%20",
                                .headers = {{"X-Many", "1"},
                                            {"x-many", "2"},
                                            {"host", "elsewhere"},
                                            {"content-length", "9"},
                                            {"transfer-encoding", "chunked"}}});
  EXPECT_TRUE(seen.starts_with(
      fmt::format("200 GET /fields?a=%20|host=127.0.0.1:{}|x-many=1|x-many=2", port_)))
      << seen;
  EXPECT_FALSE(seen.contains("length") || seen.contains("chunked") || seen.contains("elsewhere"));
  EXPECT_EQ(ask({.target = "/empty"}), "204 ");
  EXPECT_EQ(ask({.method = "HEAD", .target = "/endless"}), "200 ");
  EXPECT_EQ(loop_.run(send({.method = "HEAD", .target = "/who"}))->headers.get("content-length"),
            "6");
  EXPECT_EQ(ask({.target = "/who"}), "200 nobody");
}

TEST_P(Exchange, RefusesToSendWhatWouldSplitAMessage) {
  start(GetParam());
  for (const Request& request : std::vector<Request>{{.method = "GET /"},
                                                     {.target = "/a b"},
                                                     {.target = "/a\r\nx: y"},
                                                     {.target = "@elsewhere/"},
                                                     {.headers = {{"x", "secret\r\ny: z"}}},
                                                     {.headers = {{"x", " secret"}}},
                                                     {.headers = {{":path", "/"}}}}) {
    const std::string outcome = ask(request);
    EXPECT_TRUE(outcome.starts_with("error[]") && !outcome.contains("secret")) << outcome;
  }
  EXPECT_EQ(tally_.requests, 0);
  EXPECT_HAS(ask({.target = "/split"}), "500 ");
}

TEST_P(Exchange, StreamsAsTheSourceProduces) {
  start(GetParam());
  Response watch = open("/watch");
  EXPECT_EQ(read(watch.body), "first\n");
  open_gate();
  EXPECT_EQ(read(watch.body), "second\n");
  EXPECT_EQ(read(watch.body), "");
}

TEST_P(Exchange, NeverPassesAPartForTheWhole) {
  start(GetParam());
  EXPECT_HAS(ask({.target = "/broken"}), "error[]: the body was cut short");
  EXPECT_HAS(ask({.target = "/short"}), "error[]: the body was cut short");
  Response watch = open("/watch");
  EXPECT_EQ(read(watch.body), "first\n");
  server_.reset();
  EXPECT_EQ(read(watch.body), "error");
}

TEST_P(Exchange, DropsTheWorkOfACallerWhoLeft) {
  start(GetParam());
  std::string outcome;
  Scope scope;
  scope.spawn(keep_outcome(send({.target = "/gate"}), &outcome));
  Response watch = open("/watch");
  ASSERT_TRUE(eventually([&] { return tally_.requests == 2 && tally_.alive == 2; }));
  scope.cancel();
  watch = {};
  EXPECT_TRUE(eventually([&] { return tally_.alive == 0; }));
}

TEST_P(Exchange, AnUnreadBodyPausesItsSourceAndNoOther) {
  start(GetParam());
  Response stalled = open("/endless");
  const std::string large(3'000'000, 'y');
  std::size_t made = 0;
  for (int round = 0; round < 20 && made != tally_.bytes_made; ++round) {
    made = tally_.bytes_made;
    EXPECT_TRUE(ask({.method = "PUT", .target = "/echo", .body = large}) == "200 " + large);
  }
  EXPECT_EQ(tally_.bytes_made, made);
  // With HTTP/1.1 it lies in the kernel's buffers.
  EXPECT_LT(made, GetParam() == Dialect::http2 ? 1'100'000 : 40'000'000);
  for (std::size_t taken = 0; taken < made + 2'000'000;) {
    const std::string piece = read(stalled.body);
    ASSERT_TRUE(piece.starts_with('x'));
    taken += piece.size();
  }
}

TEST_P(Exchange, CutsOffACallerWhoTakesNothing) {
  start(GetParam(), {.write_timeout = 100ms});
  Response stalled = open("/endless");
  EXPECT_TRUE(eventually([&] { return tally_.alive == 0; }));
  const Result<std::string> rest = loop_.run(stalled.body.read_all(64U << 20U));
  ASSERT_FALSE(rest);
  EXPECT_HAS(rest.error().message(), "cut short");
}

TEST_P(Exchange, AnswersTooMuchWithAStatus) {
  start(GetParam(), {.max_header_bytes = 4096});
  EXPECT_HAS(ask({.headers = {{"x", std::string(5000, 'x')}}}), "431 ");
  EXPECT_EQ(tally_.requests, 0);
  EXPECT_HAS(ask({.method = "POST", .target = "/echo", .body = std::string(9U << 20U, 'x')}),
             "413 ");
  EXPECT_HAS(ask({.headers = {{"x", std::string(3000, 'x')}}}), "200 ");
}

TEST_P(Exchange, DrainFinishesWhatIsInHand) {
  start(GetParam());
  std::string outcome;
  bool drained = false;
  Scope scope;
  scope.spawn(keep_outcome(send({.target = "/gate"}), &outcome));
  ASSERT_TRUE(eventually([&] { return tally_.alive == 1; }));
  EXPECT_EQ(ask({.target = "/who"}), "200 nobody");
  const auto silent = dial();
  EXPECT_EQ(ask({.target = "/who"}), "200 nobody");

  scope.spawn(drain_and_tell(server_.get(), &drained));
  EXPECT_EQ(read_to_end(*silent), "");
  EXPECT_HAS(ask({.method = "POST"}), "error[Unsent]");
  EXPECT_FALSE(drained);
  open_gate();
  EXPECT_TRUE(eventually([&] { return drained && !outcome.empty(); }));
  EXPECT_EQ(outcome, "200 through");
}

TEST_P(Exchange, WhatOutlivesTheClientFails) {
  start(GetParam());
  std::string outcome;
  Scope scope;
  scope.spawn(keep_outcome(send({.target = "/gate"}), &outcome));
  Response watch = open("/watch");
  EXPECT_EQ(read(watch.body), "first\n");
  ASSERT_TRUE(eventually([&] { return tally_.requests == 2; }));
  client_.reset();
  EXPECT_EQ(read(watch.body), "error");
  EXPECT_TRUE(eventually([&] { return outcome.starts_with("error[]") && tally_.alive == 0; }));
}

TEST_P(Exchange, NeverUsesTheConnectionOfARefusedUpgradeAgain) {
  start(GetParam());
  const Request refused{.target = "/address", .headers = {{"upgrade", "echo"}}};
  const std::string first = ask(refused);
  EXPECT_TRUE(first.starts_with("200 "));
  EXPECT_NE(ask(refused), first);
}

TEST_P(Exchange, RelaysATunnel) {
  start(GetParam());
  auto response = loop_.run(send({.target = "/tunnel", .headers = {{"upgrade", "echo"}}}));
  ASSERT_TRUE(response && response->tunnel);
  EXPECT_EQ(response->headers.get("upgrade"), "echo");
  Tunnel& tunnel = *response->tunnel;
  for (const std::string& message : {std::string("hello"), std::string(300'000, 'z')}) {
    ASSERT_TRUE(loop_.run(tunnel.write(message)));
    std::string echo;
    while (echo.size() < message.size()) echo += loop_.run(tunnel.read()).value();
    EXPECT_TRUE(echo == message);
  }
  ASSERT_TRUE(loop_.run(tunnel.write("bye")));
  EXPECT_EQ(loop_.run(tunnel.read()).value(), "");
  EXPECT_EQ(tally_.alive, 0);
}

}  // namespace
}  // namespace keelson::http
