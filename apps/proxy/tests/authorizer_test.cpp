#include "apps/proxy/authorization/authorizer.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"

namespace keelson::proxy::authorization {
namespace {

class ClusterThatRefuses final : public http::Transport {
 public:
  Task<Result<http::Response>> send(http::Request /*request*/) override {
    co_return http::Response{
        .status = 201,
        .headers = {{"content-type", "application/json"}},
        .body = std::string(R"({"kind":"SubjectAccessReview","status":{"allowed":false}})")};
  }
};

TEST(Authorizer, AllowsNodesNothingInAClusterWithoutTheNodeAuthorizer) {
  Loop loop(Loop::Time::simulated);
  const Authorizer authorizer = *Authorizer::make({.modes = {"Node", "RBAC"}});
  const Result<> outcome = loop.run(authorizer.run(Client(std::make_shared<ClusterThatRefuses>())));
  ASSERT_FALSE(outcome);
  EXPECT_TRUE(outcome.error().message().contains("--authorization-mode names Node"));
  EXPECT_FALSE(authorizer.is_ready());
  EXPECT_FALSE(authorizer({.name = "system:node:a", .groups = {"system:nodes"}},
                          *Attributes::parse("GET", "/api/v1/services")));
}

TEST(Authorizer, RefusesABoundThatItCannotKeep) {
  EXPECT_FALSE(Authorizer::make({.max_staleness = 5s}));
  EXPECT_FALSE(Authorizer::make({.max_staleness = 25h}));
  EXPECT_TRUE(Authorizer::make({.max_staleness = 6s}));
}

}  // namespace
}  // namespace keelson::proxy::authorization
