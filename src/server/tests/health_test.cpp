#include "keelson/server/health.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"

namespace keelson {
namespace {

TEST(Health, TellsOfNoCheckButThoseThatWereMade) {
  Loop loop;
  const auto ask = [&](std::string_view target) -> std::string {
    const std::vector<ReadinessCheck> checks = {{"caches", false, "loading"}, {"shutdown", true}};
    std::optional<http::Response> reply = health_reply(http::Target::parse(target).value(), checks);
    if (!reply) return "nothing";
    return fmt::format("{} {}", reply->status, loop.run(reply->body.read_all(4096)).value());
  };
  EXPECT_EQ(ask("/livez"), "200 ok");
  EXPECT_EQ(ask("/healthz?verbose"), "200 [+]ping ok\nhealthz check passed\n");
  EXPECT_EQ(ask("/readyz"),
            "500 [+]ping ok\n[-]caches failed: loading\n[+]shutdown ok\nreadyz check failed\n");
  EXPECT_EQ(ask("/readyz?exclude=caches"), "200 ok");
  EXPECT_TRUE(ask("/readyz?exclude=etcd").contains(R"(no matches for "etcd")"));
  EXPECT_EQ(ask("/readyz/caches"), "500 loading\n");
  EXPECT_EQ(ask("/readyz/shutdown"), "200 ok");
  for (const char* other :
       {"/readyz/etcd", "/livez/etcd", "/healthz/caches", "/readyz/", "/readyzz"}) {
    EXPECT_EQ(ask(other), "nothing") << other;
  }
}

}  // namespace
}  // namespace keelson
