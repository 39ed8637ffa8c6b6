#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/flow_control/filter.h"
#include "apps/proxy/flow_control/turns.h"

namespace keelson::proxy::flow_control {
namespace {

constexpr std::string_view kQueue =
    "limitResponse: {type: Queue, queuing: {queues: 64, handSize: 2, queueLengthLimit: 5}}";
constexpr std::string_view kReject = "limitResponse: {type: Reject}";

// Gives pieces of 50 kB, and then ends or, as a watch does, waits.
class Pieces final : public http::Body::Source {
 public:
  Pieces(int count, bool is_watch) : left_(count), is_watch_(is_watch) {}

  Task<Result<std::string_view>> read() override {
    if (left_-- > 0) co_return std::string_view(piece_);
    if (is_watch_) co_await sleep_until(Instant::max());
    co_return std::string_view();
  }

 private:
  std::string piece_ = std::string(50'000, 'x');
  int left_;
  bool is_watch_;
};

struct Asked {
  // The group is also the name of the caller's FlowSchema and priority level.
  std::string group = "a";
  std::string user = "ann";
  std::string target = "/api/v1/namespaces/a/pods/a";
  // How long the handler takes, or with `pieces` how long the caller leaves the body unread.
  Duration takes = 1s;
  int pieces = 0;
  std::size_t thread = 0;
};

// The levels "a" and "b" have 100 shares between them, so with 100 seats a share is a seat.
class Fairness : public ::testing::Test {
 protected:
  void configure(int a_shares, std::string_view a_limits, std::string_view b_limits = kReject) {
    const auto limited = [](int shares, std::string_view limits) {
      return fmt::format("type: Limited, limited: {{nominalConcurrencyShares: {}, {}}}", shares,
                         limits);
    };
    std::vector<Object> schemas;
    std::vector<Object> levels;
    for (const auto& [name, spec] : {std::pair("a", limited(a_shares, a_limits)),
                                     {"b", limited(100 - a_shares, b_limits)},
                                     {"catch-all", limited(0, kReject)},
                                     {"exempt", "type: Exempt"}}) {
      const auto object = [&](std::string_view fields) {
        return Object(*parse_yaml(
            fmt::format("{{metadata: {{name: {0}, uid: {0}}}, spec: {{{1}}}}}", name, fields)));
      };
      levels.push_back(object(spec));
      schemas.push_back(object(fmt::format(
          "priorityLevelConfiguration: {{name: {0}}}, distinguisherMethod: {{type: ByUser}}, "
          "rules: [{{subjects: [{{kind: Group, group: {{name: {0}}}}}], resourceRules: [{{verbs: "
          "['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*']}}]}}]",
          name)));
    }
    published_.publish(*Configuration::make(schemas, levels, 100, *published_.latest()));
  }

  void start(int count, const Asked& asked = {}) {
    for (; count > 0; --count) calls_.spawn(call(asked));
    pass(100ms);
  }
  void pass(Duration time) { loop_.run(sleep(time)); }
  std::int64_t seats(std::size_t level = 0) const {
    return published_.latest()->levels[level].seats.in_flight();
  }
  std::ptrdiff_t answers(int status) const { return std::ranges::count(statuses_, status); }

  Loop loop_{Loop::Time::simulated};
  Published<Configuration> published_;
  // Two filters on one loop stand for two threads.
  std::array<std::shared_ptr<FlowControl>, 2> filters_{make_filter(published_, 2),
                                                       make_filter(published_, 2)};
  // Users, in the order in which their handlers began.
  std::vector<std::string> began_;
  std::vector<int> statuses_;
  std::string retry_after_;
  Scope calls_;

 private:
  static Task<> sleep(Duration time) { co_await sleep_for(time); }

  Task<http::Response> handle(Asked asked) {
    began_.push_back(asked.user);
    if (asked.pieces == 0) {
      co_await sleep_for(asked.takes);
      co_return http::Response();
    }
    co_return http::Response{
        .body = http::Body(std::make_unique<Pieces>(asked.pieces, asked.target.contains("watch")))};
  }

  Task<> call(Asked asked) {
    Call passed{.attributes = *Attributes::parse("GET", asked.target),
                .user = std::make_shared<const UserInfo>(
                    UserInfo{.name = asked.user, .groups = {asked.group}})};
    FlowControl& filter = *filters_.at(asked.thread);
    EXPECT_TRUE(filter.is_on());
    http::Response reply = co_await filter.run(&passed, 60s, handle(asked));
    EXPECT_EQ(reply.headers.get("x-kubernetes-pf-prioritylevel-uid"), asked.group);
    statuses_.push_back(reply.status);
    retry_after_ = reply.headers.get("retry-after");
    if (asked.pieces > 0) co_await sleep_for(asked.takes);
    EXPECT_TRUE(co_await reply.body.read_all(1U << 30U));
  }
};

TEST_F(Fairness, RejectsPastALevelsSeatsOnAllThreadsAndSparesTheOthers) {
  configure(10, kReject);
  start(8);
  start(5, {.thread = 1});
  EXPECT_EQ(answers(429), 3);
  EXPECT_EQ(retry_after_, "1");
  start(90, {.group = "b"});
  start(200, {.group = "exempt"});
  pass(2s);
  EXPECT_EQ(answers(200), 300);
  EXPECT_EQ(seats(), 0);
}

TEST_F(Fairness, SpacesOutRefusalsAndRaisesRetryAfter) {
  configure(0, kReject);
  start(500);
  EXPECT_NEAR(answers(429), 100, 2);
  for (int round = 0; round < 45; ++round) start(1);
  EXPECT_EQ(retry_after_, "4");
  pass(2s);
  start(1);
  EXPECT_EQ(retry_after_, "1");
}

TEST_F(Fairness, AFloodFillsOnlyItsOwnQueuesAndTakesTurnsWithOtherFlows) {
  configure(1, kQueue);
  start(20);
  EXPECT_EQ(answers(429), 20 - 1 - (2 * 5));
  start(1, {.user = "bob"});
  pass(13s);
  EXPECT_EQ(answers(200), 12);
  EXPECT_LE(std::ranges::find(began_, "bob") - began_.begin(), 3);
}

TEST_F(Fairness, AFlowOfSlowRequestsGetsFewerOfThem) {
  configure(1, kQueue);
  start(11, {.takes = 1s});
  start(10, {.user = "bob", .takes = 100ms});
  pass(4s);
  EXPECT_EQ(std::ranges::count(began_, "bob"), 10);
}

TEST_F(Fairness, ARequestWaitsAQuarterOfItsTimeout) {
  configure(1, kQueue);
  start(2, {.takes = 1min});
  pass(14s);
  EXPECT_EQ(answers(429), 0);
  pass(1s);
  EXPECT_EQ(answers(429), 1);
}

TEST_F(Fairness, CallersWhoLeaveFreeTheirSeatsAndPlaces) {
  configure(1, kQueue);
  start(11);
  calls_.cancel();
  EXPECT_EQ(seats(), 0);
  start(11);
  pass(12s);
  EXPECT_EQ(answers(200), 11);
}

TEST_F(Fairness, BorrowsWhatIsLendableAndTheLenderGetsItBackAtOnce) {
  configure(10, kReject, fmt::format("lendablePercent: 50, {}", kReject));
  start(60);
  EXPECT_EQ(seats(), 10 + 45);
  start(90, {.group = "b", .takes = 1min});
  EXPECT_EQ(seats(1), 90);
  pass(2s);
  start(60);
  EXPECT_EQ(seats(), 10);
}

TEST_F(Fairness, BorrowsNoMoreThanItsLimit) {
  configure(10, fmt::format("borrowingLimitPercent: 30, {}", kReject),
            fmt::format("lendablePercent: 50, {}", kReject));
  start(60);
  EXPECT_EQ(seats(), 13);
}

TEST_F(Fairness, OneThreadCannotKeepAllOfALevelsSeats) {
  configure(4, kQueue);
  start(14, {.takes = 5s});
  start(3, {.user = "bob", .takes = 1min, .thread = 1});
  EXPECT_EQ(std::ranges::count(began_, "bob"), 2);
  pass(5s);
  EXPECT_EQ(seats(), 4);
}

TEST_F(Fairness, AChangeOfConfigurationKeepsSeatsAndQueues) {
  configure(1, kQueue);
  start(5, {.takes = 5s});
  configure(3, kQueue);
  start(1, {.takes = 5s});
  EXPECT_EQ(seats(), 3);
  pass(11s);
  EXPECT_EQ(answers(200), 6);
}

TEST_F(Fairness, AListTakesSeatsByTheSizeOfTheLastSuchList) {
  configure(90, kReject);
  Asked list{.target = "/api/v1/namespaces/a/pods", .pieces = 9};
  start(1, list);
  EXPECT_EQ(seats(), 1);
  pass(2s);
  start(1, list);
  EXPECT_EQ(seats(), 5);
  list.target += "?labelSelector=a";
  list.pieces = 100;
  start(1, list);
  EXPECT_EQ(seats(), 5 + 1);
  pass(2s);
  start(1, list);
  EXPECT_EQ(seats(), 10);
}

TEST_F(Fairness, AWatchHasSeatsUntilItsFirstObjectsAreSent) {
  configure(90, kReject);
  start(1, {.target = "/api/v1/namespaces/a/pods?watch=1&resourceVersion=5", .pieces = 9});
  EXPECT_EQ(seats(), 0);
  const Asked watch{.target = "/api/v1/namespaces/a/pods?watch=1", .pieces = 9};
  start(1, watch);
  EXPECT_EQ(seats(), 1);
  pass(2s);
  EXPECT_EQ(seats(), 0);
  start(1, watch);
  EXPECT_EQ(seats(), 5);
}

Task<> take_steps(Turns* turns, Turns::Flow flow, int steps, char mark, std::string* order) {
  for (; steps > 0; --steps) {
    co_await turns->take(flow, 100us);
    order->push_back(mark);
  }
}

TEST(Turns, GoByLevelsSharesAndThenByFlow) {
  Loop loop(Loop::Time::simulated);
  Turns turns;
  const auto small = std::make_shared<Turns::Level>();
  const auto large = std::make_shared<Turns::Level>();
  large->shares = 3;
  std::string order;
  Scope tasks;
  for (int request = 0; request < 20; ++request) {
    tasks.spawn(take_steps(&turns, {large, 1}, 50, 'a', &order));
    tasks.spawn(take_steps(&turns, {small, 2}, 50, 'b', &order));
  }
  tasks.spawn(take_steps(&turns, {large, 3}, 500, 'c', &order));
  loop.run(tasks.join());
  order.resize(800);
  EXPECT_NEAR(std::ranges::count(order, 'a'), 300, 15);
  EXPECT_NEAR(std::ranges::count(order, 'b'), 200, 15);
  EXPECT_NEAR(std::ranges::count(order, 'c'), 300, 15);
}

TEST(Turns, EachNodeRunsAtOnceUntilItFloodsToo) {
  const Loop loop(Loop::Time::simulated);
  Turns turns;
  const auto level = std::make_shared<Turns::Level>();
  const auto at_once = [&](std::uint64_t hash, bool is_node) {
    int steps = 0;
    while (steps < 1000 && turns.try_take({level, hash, is_node}, 100us)) ++steps;
    return steps;
  };
  EXPECT_EQ(at_once(1, false), 3);
  EXPECT_EQ(at_once(2, false), 0);
  EXPECT_EQ(at_once(3, true), 100);
  EXPECT_EQ(at_once(4, true), 100);
}

}  // namespace
}  // namespace keelson::proxy::flow_control
