// Many watches through an outage of their one server, on virtual time.

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/cache/cache.h"

#include "src/cache/tests/replies.h"

namespace keelson::scripted {
namespace {

// It has no objects, and its watches stay open until it goes down.
class UnsteadyServer final : public http::Transport {
 public:
  Task<Result<http::Response>> send(http::Request request) override {
    received.push_back({request, now()});
    co_await sleep_for(1ms);
    if (down && down->error) co_return *down->error;
    if (down) co_return http::Response{.status = down->status};
    if (request.target == "/readyz") co_return http::Response{.status = readyz};
    if (request.target.contains("/broken")) co_return http::Response{.status = 503};
    if (request.target.contains("/forbidden")) co_return http::Response{.status = 403};
    if (!request.target.contains("watch=true")) co_return http::Response{.body = page(1).body};
    const bool lists = request.target.contains("sendInitialEvents");
    co_return http::Response{
        .body = http::Body(std::make_unique<Stream>(&going_down, lists ? list_end(1) : ""))};
  }

  std::ptrdiff_t count(std::string_view path) const {
    return std::ranges::count_if(
        received, [&](const Received& each) { return each.request.target.contains(path); });
  }

  std::optional<Reply> down;
  Signal going_down;
  int readyz = 200;
  std::vector<Received> received;

 private:
  class Stream final : public http::Body::Source {
   public:
    Stream(Signal* cut, std::string events) : cut_(cut), events_(std::move(events)) {}

    Task<Result<std::string_view>> read() override {
      if (!std::exchange(has_begun_, true) && !events_.empty()) co_return events_;
      co_await cut_->wait();
      co_return Error("connection reset");
    }

   private:
    Signal* cut_;
    std::string events_;
    bool has_begun_ = false;
  };
};

class Outage : public ::testing::Test {
 protected:
  void add_caches(std::string_view plural, int count) {
    for (int i = 0; i < count; ++i) {
      caches.push_back(std::make_unique<Cache>(
          client.with({.name = std::to_string(i)}),
          CacheOptions{.query = {Resource{"", "v1", std::string(plural), "Thing"}}}));
    }
  }

  void go_down(const Reply& how, Duration time) {
    loop.run(pass_time(20s));
    server->received.clear();
    server->down = how;
    server->going_down.notify();
    loop.run(pass_time(time));
    server->down.reset();
  }

  std::ptrdiff_t current() const { return std::ranges::count_if(caches, &Cache::is_current); }

  Loop loop{Loop::Time::simulated};
  std::shared_ptr<UnsteadyServer> server = std::make_shared<UnsteadyServer>();
  Client client{server};
  std::vector<std::unique_ptr<Cache>> caches;
};

TEST_F(Outage, AllWatchesShareOneProbeASecondAndAreBackAtOnce) {
  add_caches("things", 50);
  for (const auto& [how, time] : {std::pair<Reply, Duration>(lost("Unsent"), 10min),
                                  std::pair<Reply, Duration>({.status = 503}, 25s)}) {
    go_down(how, time);
    EXPECT_EQ(current(), 0);
    ASSERT_GT(server->received.size(), 20U);
    for (std::size_t i = 1; i < server->received.size(); ++i) {
      EXPECT_GE(server->received[i].time - server->received[i - 1].time, 1s);
    }
    loop.run(pass_time(1100ms));
    EXPECT_EQ(current(), 50);
  }
}

TEST_F(Outage, BehindALoadBalancerALongOneStillCostsARequestASecond) {
  add_caches("things", 50);
  go_down({.status = 503}, 10min);
  EXPECT_LE(server->count(""), 601);
  loop.run(pass_time(2100ms));
  EXPECT_EQ(current(), 50);
}

TEST_F(Outage, AServerThatServesButNeverTurnsReadyIsWatchedAllTheSame) {
  add_caches("things", 5);
  server->readyz = 500;
  go_down(lost("Unsent"), 5s);
  loop.run(pass_time(50s));
  EXPECT_EQ(current(), 5);
}

TEST_F(Outage, AResourceThatIsRefusedKeepsItsOwnBackoff) {
  add_caches("things", 1);
  add_caches("broken", 1);
  add_caches("forbidden", 1);
  loop.run(pass_time(4min));
  EXPECT_EQ(current(), 1);
  EXPECT_EQ(server->count("/things"), 1);
  for (const char* path : {"/broken", "/forbidden", "/readyz"}) {
    EXPECT_GE(server->count(path), 5) << path;
    EXPECT_LE(server->count(path), 15) << path;
  }
}

}  // namespace
}  // namespace keelson::scripted
