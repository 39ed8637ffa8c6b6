// What one review may look up, and what reviews may leave behind: at each limit, and far past it.

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/base/log.h"
#include "keelson/http/server.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/serve/admission/context.h"
#include "apps/policy/serve/admission/follow_up.h"
#include "apps/policy/serve/state/shared_lookups.h"
#include "src/client/tests/scripted_server.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kMiB = 1U << 20U;

// Answers every request with a JSON string, a moment later.
struct Talker final : http::Transport {
  Task<Result<http::Response>> send(http::Request /*request*/) override {
    ++requests;
    most_at_once = std::max(most_at_once, ++at_once);
    co_await sleep_for(1ms);
    --at_once;
    co_return http::Response{.body = '"' + std::string(bytes - 2, 'x') + '"'};
  }

  Task<http::Response> serve() {
    Result<http::Response> response = co_await send({});
    co_return *std::move(response);
  }

  std::size_t bytes = 2;
  std::size_t requests = 0;
  std::size_t at_once = 0;
  std::size_t most_at_once = 0;
};

class Lookups : public ::testing::Test {
 protected:
  // Decides as a review does, until nothing is lacking. Gives how many calls had data.
  std::size_t answered_of(std::size_t count, const Value& service = {}) {
    const ApiResources api;
    LookupResults lookups;
    talker_->requests = 0;
    for (int round = 0; round < 3; ++round) {
      LookupCluster cluster(api, lookups);
      std::size_t answered = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const Result<Value> answer = cluster.call(
            {.url = fmt::format("{}/{}", service["url"].as_string(), i), .service = service});
        if (answer) ++answered;
        if (!answer) refusal_ = answer.error().message();
      }
      if (cluster.wanted().empty()) {
        EXPECT_EQ(cluster.has_failed(), answered < count);
        return answered;
      }
      loop_.run(look_up({Client(talker_), &settings_, now() + 5min, &lookups}, cluster.wanted()));
    }
    ADD_FAILURE() << "it keeps wanting more";
    return 0;
  }

  Value start_service() {
    const http::Listener listener = http::Listener::bind("127.0.0.1:0").value();
    server_ = http::Server::start(listener, {}, [this](const http::Incoming& /*request*/) {
                return talker_->serve();
              }).value();
    settings_.service_hosts = {fmt::format("127.0.0.1:{}", listener.port())};
    return Value::map({{"url", "http://" + settings_.service_hosts.front()}});
  }

  Loop loop_;
  Settings settings_;
  std::shared_ptr<Talker> talker_ = std::make_shared<Talker>();
  std::unique_ptr<http::Server> server_;
  std::string refusal_;
};

TEST_F(Lookups, AreAThousandAtMost) {
  EXPECT_EQ(answered_of(1000), 1000U);
  EXPECT_EQ(answered_of(100'000), 1000U);
  EXPECT_EQ(talker_->requests, 1000U);
  EXPECT_EQ(refusal_, "more than 1000 things are looked up");
}

TEST_F(Lookups, Hold256MiBAtMost) {
  talker_->bytes = kMiB - 100;
  EXPECT_EQ(answered_of(1000), 256U);
  EXPECT_LE(talker_->requests, 256U + 65U);
  EXPECT_EQ(refusal_, "more than 256 MiB are looked up");
}

TEST_F(Lookups, Call64ServicesAtOnce) {
  EXPECT_EQ(answered_of(300, start_service()), 300U);
  EXPECT_LE(talker_->most_at_once, 64U);
}

TEST_F(Lookups, Take8MiBFromAService) {
  const Value service = start_service();
  talker_->bytes = 8 * kMiB;
  EXPECT_EQ(answered_of(1, service), 1U);
  for (const std::size_t bytes : {(8 * kMiB) + 1, 80 * kMiB}) {
    talker_->bytes = bytes;
    EXPECT_EQ(answered_of(1, service), 0U);
    EXPECT_EQ(refusal_, "the body is larger than 8388608 bytes");
  }
}

TEST_F(Lookups, OfManyReviewsShareAListThatHasYetToBeSent) {
  SharedLookups shared;
  std::vector<LookupResults> results(40);
  Scope reviews;
  const auto review = [&](std::size_t index, std::string url) {
    reviews.spawn(look_up({Client(talker_), &settings_, now() + 5min, &results[index], &shared},
                          {{.url = std::move(url)}}));
  };
  review(0, "/api/v1/pods");
  for (int turn = 0; turn < 100 && talker_->requests == 0; ++turn)
    loop_.run(scripted::pass_time(0s));
  ASSERT_EQ(talker_->requests, 1U);
  for (std::size_t i = 1; i < results.size(); ++i) review(i, "/api/v1/pods");
  loop_.run(reviews.join());
  // The later reviews must not get a list that was begun before they were.
  EXPECT_EQ(talker_->requests, 2U);
  for (const LookupResults& each : results) EXPECT_TRUE(each.looked_up.at("/api/v1/pods"));
}

TEST_F(Lookups, OfAllReviewsFetchEightListsAtOnce) {
  SharedLookups shared;
  std::vector<LookupResults> results(40);
  Scope reviews;
  for (std::size_t i = 0; i < results.size(); ++i) {
    reviews.spawn(look_up({Client(talker_), &settings_, now() + 5min, &results[i], &shared},
                          {{.url = fmt::format("/api/v1/namespaces/n{}/pods", i)}}));
  }
  loop_.run(reviews.join());
  EXPECT_EQ(talker_->requests, 40U);
  EXPECT_EQ(talker_->most_at_once, 8U);
}

class WhatReviewsLeave : public ::testing::Test {
 protected:
  WhatReviewsLeave() { log::configure(log::Level::error, log::Format::plain); }

  // Offers them in one burst. Gives how many were taken.
  std::size_t taken_of(std::size_t count, const Rule* rule, std::size_t bytes = 0) {
    const Value object = Object::make(resources::pods(), "a", "b")
                             .with({"metadata", "uid"}, "1")
                             .with({"spec"}, std::string(bytes, 'x'))
                             .value();
    const FollowUpWork work{
        .review = {.request = creation_of(object)}, .policy = policy_.get(), .rule = rule};
    std::size_t taken = 0;
    for (std::size_t i = 0; i < count; ++i) taken += follow_ups_.add(work) ? 1 : 0;
    return taken;
  }

  Loop loop_{Loop::Time::simulated};
  std::shared_ptr<scripted::Server> server_ = std::make_shared<scripted::Server>();
  Runtime runtime_{Client(server_), {}};
  std::shared_ptr<const Policy> policy_ = compile_policy(parse_yaml(R"(
      {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [
        {name: r, match: {resources: {kinds: [Pod]}}, validate: {deny: {}}}]}})")
                                                             .value())
                                              .value();
  const Rule* rule_ = policy_->rules.front().get();
  const Rule* report_ = nullptr;
  FollowUpQueue follow_ups_{Client(server_), &runtime_};
};

TEST_F(WhatReviewsLeave, TenThousandFollowUpsWaitAndOnlyHalfAreReports) {
  EXPECT_EQ(taken_of(50'000, report_), 5000U);
  EXPECT_EQ(taken_of(50'000, rule_), 5000U);
}

TEST_F(WhatReviewsLeave, FollowUpsOf128MiBWaitAndGiveTheirRoomBack) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(taken_of(1000, report_, kMiB), 64U);
    ASSERT_EQ(taken_of(1000, rule_, kMiB), 64U);
    // The object that they wait for is never the one that is stored.
    server_->replies.assign(128 * 20, scripted::ok(R"({"metadata":{"name":"b","uid":"2"}})"));
    loop_.run(follow_ups_.join());
  }
}

TEST_F(WhatReviewsLeave, AFollowUpIsRetriedForTenMinutes) {
  server_->replies.assign(1000, scripted::refused(500, "InternalError"));
  const Instant start = now();
  ASSERT_EQ(taken_of(1, rule_), 1U);
  loop_.run(follow_ups_.join());
  EXPECT_GE(now() - start, 10min);
  EXPECT_LE(now() - start, 10min + 30s);
}

TEST_F(WhatReviewsLeave, Only128ConfigMapsAreWatchedUntilTheyExpire) {
  NamedConfigMaps maps{Client(server_, {.max_in_flight = 10'000})};
  const auto watches_begun_for = [&](int first, int count) {
    server_->received.clear();
    for (int i = first; i < first + count; ++i) {
      maps.follow({.url = fmt::format("/api/v1/namespaces/a/configmaps/m{}", i)});
    }
    loop_.run(scripted::pass_time(1s));
    return server_->received.size();
  };
  EXPECT_EQ(watches_begun_for(0, 128), 128U);
  EXPECT_EQ(watches_begun_for(0, 10'000), 0U);
  loop_.run(scripted::pass_time(30min));
  maps.expire();
  EXPECT_EQ(watches_begun_for(128, 10'000), 128U);
}

}  // namespace
}  // namespace keelson::policy::serve
