// What a chain asks a cluster, and makes of its answers, where no installed server can show it.

#include <gtest/gtest.h>

#include <set>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/server/chain.h"
#include "keelson/testing/folder.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

// A cluster of 1.36, in which only the caller has to be granted anything.
struct ReviewingCluster final : http::Transport {
  Task<Result<http::Response>> send(http::Request request) override {
    const Value sent = parse_json(request.body).value_or(Value());
    Value reply = Value::map({{"minor", "36+"}});
    if (sent["kind"] == "TokenReview") {
      ++token_reviews;
      reply = sent.with("status", Value::map({{"authenticated", token_error.empty()},
                                              {"error", token_error},
                                              {"user", caller.to_value()}}));
    } else if (sent["kind"] == "SubjectAccessReview") {
      specs.push_back(sent["spec"]);
      const Value& asked = sent.at({"spec", "resourceAttributes"});
      const std::string right =
          fmt::format("{} {} {}", asked["verb"].as_string(), asked["resource"].as_string(),
                      asked["name"].as_string());
      const bool is_allowed =
          sent.at({"spec", "user"}) != caller.name || granted.contains(std::string(trim(right)));
      reply = sent.with(
          "status", Value::map({{"allowed", is_allowed}, {"evaluationError", evaluation_error}}));
    }
    co_return http::Response{.headers = {{"content-type", "application/json"}},
                             .body = to_json(reply)};
  }

  UserInfo caller{.name = "alice"};
  std::set<std::string> granted;
  std::string token_error;
  std::string evaluation_error;
  int token_reviews = 0;
  std::vector<Value> specs;
};

Task<http::Response> reply_with_user(Call* call) {
  co_return http::Response{.body = to_json(call->user->to_value())};
}

class Reviews : public ::testing::Test {
 protected:
  // A new chain, which remembers nothing.
  void grant(std::set<std::string> rights) {
    cluster_->granted = std::move(rights);
    cluster_->specs.clear();
    chain_ = Chain::make(Client(cluster_), {}, backends_->sink(), reply_with_user).value();
  }

  int status_of(http::Headers headers = {}, std::string target = "/api/v1/pods?labelSelector=a") {
    headers.add("authorization", "Bearer token");
    http::Response reply = loop_.run(chain_.value()(
        {.method = "GET", .target = std::move(target), .headers = std::move(headers)}));
    body_ = loop_.run(reply.body.read_all(4096)).value();
    return reply.status;
  }

  Value constraint() const {
    const std::string log = read_file(folder_.path("log")).value();
    return parse_json(split(trim(log), '\n').back())
        .value()
        .at({"authenticationMetadata", "impersonationConstraint"});
  }

  testing::TemporaryFolder folder_;
  Loop loop_;
  std::unique_ptr<audit::Backends> backends_ =
      loop_
          .run(audit::Backends::start(
              {.policy_file = folder_.write(
                   "policy",
                   "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}"),
               .log_path = folder_.path("log")}))
          .value();
  std::shared_ptr<ReviewingCluster> cluster_ = std::make_shared<ReviewingCluster>();
  std::optional<Chain> chain_;
  std::string body_;
};

TEST_F(Reviews, AConstrainedImpersonationNeedsBothTheUserAndTheRequest) {
  const http::Headers bob = {{"impersonate-user", "bob"}};
  grant({"impersonate:user-info users bob", "impersonate-on:user-info:list pods"});
  EXPECT_EQ(status_of(bob), 200);
  EXPECT_EQ(constraint(), "impersonate:user-info");
  EXPECT_EQ(cluster_->specs.at(0).at({"resourceAttributes", "labelSelector", "rawSelector"}), "a");
  EXPECT_EQ(cluster_->specs.at(1).at({"resourceAttributes", "group"}), "authentication.k8s.io");
  EXPECT_EQ(status_of(bob, "/api/v1/pods?watch=1"), 403);
  EXPECT_TRUE(body_.contains("cannot impersonate-on:user-info:watch")) << body_;
  EXPECT_EQ(status_of({{"impersonate-user", "carol"}}), 403);
  EXPECT_EQ(status_of({{"impersonate-group", "a"}}), 400);
  grant({"impersonate users bob"});
  EXPECT_EQ(status_of(bob), 200);
  EXPECT_EQ(constraint(), Value());
}

TEST_F(Reviews, AConstrainedImpersonationTakesWildcardsButNeverTheMasters) {
  const auto as_bob = [&](std::string_view header, std::initializer_list<const char*> values) {
    http::Headers headers = {{"impersonate-user", "bob"}};
    for (const char* value : values) headers.add(header, value);
    return status_of(headers);
  };
  grant({"impersonate:user-info users bob", "impersonate-on:user-info:list pods",
         "impersonate:user-info groups *", "impersonate:user-info userextras *"});
  EXPECT_EQ(as_bob("impersonate-group", {"a", "b", "c", "d"}), 200);
  EXPECT_EQ(as_bob("impersonate-group", {"a", "b", "c"}), 403);
  EXPECT_EQ(as_bob("impersonate-group", {"a", "b", "c", "system:masters"}), 403);
  EXPECT_EQ(as_bob("impersonate-group", {"a", "b", "c", ""}), 403);
  EXPECT_EQ(as_bob("impersonate-extra-example.com%2fa", {"a", "b", "c", "d"}), 200);
  EXPECT_EQ(as_bob("impersonate-extra-plain", {"a", "b", "c", "d"}), 403);
  EXPECT_EQ(as_bob("impersonate-uid", {"7"}), 403);
}

TEST_F(Reviews, NodesAndServiceAccountsHaveModesOfTheirOwn) {
  cluster_->caller = {
      .name = "system:serviceaccount:a:agent",
      .extra = Value::map({{"authentication.kubernetes.io/node-name", Value::array({"n1"})}})};
  const http::Headers own = {{"impersonate-user", "system:node:n1"}};
  const http::Headers other = {{"impersonate-user", "system:node:n2"}};
  grant({"impersonate:associated-node nodes *", "impersonate-on:associated-node:list pods"});
  EXPECT_EQ(status_of(own), 200);
  EXPECT_TRUE(body_.contains(R"(["system:nodes","system:authenticated"])")) << body_;
  EXPECT_EQ(
      to_json(cluster_->specs.at(0)["extra"]),
      R"({"authentication.kubernetes.io/associated-node-keys":["authentication.kubernetes.io/node-name"]})");
  EXPECT_EQ(status_of(other), 403);
  grant({"impersonate:arbitrary-node nodes n2", "impersonate-on:arbitrary-node:list pods",
         "impersonate:serviceaccount serviceaccounts b", "impersonate-on:serviceaccount:list pods",
         "impersonate:arbitrary-node groups a"});
  EXPECT_EQ(status_of(other), 200);
  EXPECT_EQ(status_of({{"impersonate-user", "system:node:n2"}, {"impersonate-group", "a"}}), 403);
  EXPECT_EQ(status_of({{"impersonate-user", "system:serviceaccount:c:b"}}), 200);
  EXPECT_EQ(constraint(), "impersonate:serviceaccount");
}

TEST_F(Reviews, AnAuthorizersFailureIsNoRefusalAndIsForgotten) {
  grant({});
  cluster_->evaluation_error = "the webhook is <down>";
  EXPECT_EQ(status_of({}, "/api/v1/pods"), 500);
  EXPECT_EQ(body_, "Internal Server Error: \"/api/v1/pods\": the webhook is &lt;down&gt;\n");
  EXPECT_EQ(status_of({{"impersonate-user", "bob"}}), 403);
  // Another authorizer may allow the request all the same.
  cluster_->granted = {"list pods", "impersonate users bob"};
  EXPECT_EQ(status_of({}, "/api/v1/pods"), 200);
  EXPECT_EQ(status_of({{"impersonate-user", "bob"}}), 200);
}

TEST_F(Reviews, AnAuthenticatorsFailureIsForgottenButAWrongTokenIsNot) {
  grant({"list pods"});
  for (const char* error : {"[invalid bearer token, connection refused]", "invalid bearer token"}) {
    cluster_->token_error = error;
    EXPECT_EQ(status_of(), 401);
    EXPECT_EQ(status_of(), 401);
  }
  EXPECT_EQ(cluster_->token_reviews, 3);
}

TEST_F(Reviews, TheOldFormOfAWatchIsReviewedWithoutItsSelectors) {
  grant({});
  status_of({}, "/api/v1/pods?watch=1&fieldSelector=spec.nodeName=a");
  status_of({}, "/api/v1/watch/pods?fieldSelector=spec.nodeName=a");
  EXPECT_TRUE(cluster_->specs.at(0)["resourceAttributes"].contains("fieldSelector"));
  EXPECT_FALSE(cluster_->specs.at(1)["resourceAttributes"].contains("fieldSelector"));
}

}  // namespace
}  // namespace keelson
