#include "apps/proxy/store/failover.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"

namespace keelson::proxy::failover_test {
namespace {

struct ScriptedServer final : http::Transport {
  Task<Result<http::Response>> send(http::Request request) override {
    if (is_down) co_return Error("refused", "Unsent");
    if (request.target == "/readyz") co_return http::Response{.status = is_ready ? 200 : 500};
    received.push_back(request.target);
    is_down = crashes;
    if (crashes) co_return Error("reset");
    co_return http::Response();
  }

  bool is_down = false;
  bool is_ready = true;
  // It goes down with the next request in hand.
  bool crashes = false;
  std::vector<std::string> received;
};

class Failover : public ::testing::Test {
 protected:
  bool send(std::string method, std::string target) {
    return loop.run(transport->send({std::move(method), std::move(target)})).has_value();
  }

  Loop loop;
  std::shared_ptr<ScriptedServer> first = std::make_shared<ScriptedServer>();
  std::shared_ptr<ScriptedServer> second = std::make_shared<ScriptedServer>();
  std::shared_ptr<ScriptedServer> third = std::make_shared<ScriptedServer>();
  ServerMonitor monitor{{"first", "second", "third"}, {first, second, third}};
  std::shared_ptr<http::Transport> transport =
      make_failover_transport(monitor.servers(), {first, second, third});
};

TEST_F(Failover, AWriteThatMayHaveHappenedIsNotSentAgain) {
  first->crashes = true;
  EXPECT_FALSE(send("POST", "/api/v1/namespaces"));
  EXPECT_TRUE(second->received.empty());
  EXPECT_TRUE(send("POST", "/api/v1/namespaces"));
  EXPECT_EQ(second->received.size(), 1U);
}

TEST_F(Failover, AReviewIsSentAgainToAServerThatIsReady) {
  first->crashes = true;
  second->is_ready = false;
  EXPECT_TRUE(send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews"));
  EXPECT_TRUE(second->received.empty());
  EXPECT_EQ(third->received.size(), 1U);
}

TEST_F(Failover, AfterAMoveReadsAtVersion0AskForTheLatest) {
  const std::string match = "resourceVersionMatch=NotOlderThan";
  const std::vector<std::pair<std::string, std::string>> reads = {
      {"/api/v1/nodes/a?resourceVersion=0", "/api/v1/nodes/a"},
      {"/api/v1/nodes?labelSelector=a%3Db&resourceVersion=0&" + match,
       "/api/v1/nodes?labelSelector=a%3Db"},
      {"/api/v1/nodes?watch=1&resourceVersion=0&" + match, "/api/v1/nodes?watch=1&" + match},
      {"/api/v1/nodes?resourceVersion=7", "/api/v1/nodes?resourceVersion=7"},
      {"/api/v1/nodes/a/proxy?resourceVersion=0", "/api/v1/nodes/a/proxy?resourceVersion=0"}};
  for (const auto& [asked, moved] : reads) {
    ASSERT_TRUE(send("GET", asked));
    EXPECT_EQ(first->received.back(), asked);
  }
  first->is_down = true;
  for (const auto& [asked, moved] : reads) {
    ASSERT_TRUE(send("GET", asked));
    EXPECT_EQ(second->received.back(), moved);
  }
}

TEST_F(Failover, WithEveryServerDownARequestFails) {
  first->is_down = second->is_down = third->is_down = true;
  EXPECT_EQ(loop.run(transport->send({})).error().reason(), "Unsent");
}

}  // namespace
}  // namespace keelson::proxy::failover_test
