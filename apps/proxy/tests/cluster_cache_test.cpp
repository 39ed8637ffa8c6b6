#include "apps/proxy/store/cluster_cache.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"

namespace keelson::proxy::cluster_cache_test {
namespace {

// It has the resource things.example.com, and answers for its APIService as it is told.
struct ClusterWithThings final : http::Transport {
  Task<Result<http::Response>> send(http::Request request) override {
    std::string body = R"({"kind":"ThingList","metadata":{"resourceVersion":"7"},"items":[]})";
    if (request.target.contains("watch=")) co_await sleep_until(Instant::max());
    if (request.target == "/apis") {
      body = R"({"groups":[{"preferredVersion":{"groupVersion":"example.com/v1"}}]})";
    } else if (request.target == "/apis/example.com/v1") {
      body = R"({"resources":[{"name":"things","kind":"Thing"}]})";
    } else if (request.target.contains(
                   "/apiservices?fieldSelector=metadata.name%3Dv1.example.com")) {
      co_return http::Response{.status = status, .body = R"({"items":[{"spec":)" + spec + "}]}"};
    } else if (request.target.contains("/customresourcedefinitions/")) {
      co_return http::Response{.status = 404};
    }
    co_return http::Response{.body = std::move(body)};
  }

  int status = 200;
  std::string spec = "{}";
};

TEST(ClusterCache, CachesAResourceOnlyWhileItIsKnownNotToBeAggregated) {
  Loop loop(Loop::Time::simulated);
  const auto cluster = std::make_shared<ClusterWithThings>();
  ClusterCache cache({}, Client(cluster));
  const auto is_cached = [&] {
    loop.run([]() -> Task<> { co_await sleep_for(70s); }());
    const auto resources = cache.handle().resources.latest();
    EXPECT_EQ(resources->unresolved, 0U);
    return !resources->handles.empty();
  };
  cluster->status = 403;
  cache.set_resources({"things.example.com"});
  EXPECT_FALSE(is_cached());
  cluster->status = 200;
  EXPECT_TRUE(is_cached());
  cluster->spec = R"({"service":{"name":"things"}})";
  EXPECT_FALSE(is_cached());
  EXPECT_FALSE(is_cached());
}

}  // namespace
}  // namespace keelson::proxy::cluster_cache_test
