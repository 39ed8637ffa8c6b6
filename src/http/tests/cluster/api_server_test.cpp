#include <gtest/gtest.h>

#include "keelson/testing/control_plane.h"

#include "src/http/tests/conversation.h"

namespace keelson::http {
namespace {

TEST(ApiServer, AnswersReadsWritesAndManyWatches) {
  auto plane = testing::ControlPlane::start(
      {.api_server_flags = {"--http2-max-streams-per-connection=10", "--goaway-chance=0.02"}});
  ASSERT_TRUE(plane) << plane.error().message();
  const auto admin = plane->authority().issue({.name = "root", .groups = {"system:masters"}});
  Loop loop;
  const auto client = make_client({.url = plane->url(),
                                   .tls = {.authorities = plane->authority().certificate(),
                                           .certificate = admin.certificate,
                                           .key = admin.key}});
  const auto ask = [&](Request request) {
    return loop.run(outcome_of(client->send(std::move(request))));
  };
  const std::string maps = "/api/v1/namespaces/kube-system/configmaps";
  const auto create = [&](std::string_view name, std::size_t size) {
    return ask({.method = "POST",
                .target = maps,
                .headers = {{"content-type", "application/json"}},
                .body = fmt::format(R"({{"metadata":{{"name":"{}"}},"data":{{"a":"{}"}}}})", name,
                                    std::string(size, 'x'))})
        .substr(0, 200);
  };
  ASSERT_EQ(ask({.target = "/readyz"}), "200 ok");

  // More than one connection takes, and none is read until the end.
  std::vector<Response> watches;
  for (int count = 0; count < 25; ++count) {
    auto watch = loop.run(client->send(
        {.target = maps + "?watch=1&resourceVersion=0&fieldSelector=metadata.name%3Dlarge"}));
    ASSERT_TRUE(watch) << watch.error().message();
    watches.push_back(*std::move(watch));
  }
  EXPECT_HAS(create("large", 900'000), "201 ");
  EXPECT_HAS(create("too-large", 4'000'000), "413 ");
  EXPECT_GT(ask({.target = maps}).size(), 900'000);
  // The server sends GOAWAY at random, and no write may be lost or repeated.
  for (int count = 0; count < 200; ++count) {
    EXPECT_HAS(create(fmt::format("small-{}", count), 1), "201 ");
  }
  for (Response& watch : watches) {
    std::string event;
    while (!event.ends_with('\n')) {
      const auto piece = loop.run(with_timeout(60s, watch.body.read()));
      ASSERT_TRUE(piece && !piece->empty());
      event += *piece;
    }
    EXPECT_TRUE(event.starts_with(R"({"type":"ADDED")"));
  }

  // An upgrade that the server declines is an ordinary HTTP/1.1 exchange, here in chunks.
  EXPECT_GT(ask({.target = maps, .headers = {{"upgrade", "none"}}}).size(), 900'000);

  plane->stop_api_server();
  EXPECT_FALSE(loop.run(watches.front().body.read()));
  EXPECT_FALSE(loop.run(watches.back().body.read()));
  EXPECT_HAS(ask({}), "error[Unsent]");
}

}  // namespace
}  // namespace keelson::http
