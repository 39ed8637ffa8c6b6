#include <gtest/gtest.h>

#include "keelson/async/loop.h"

#include "src/client/tests/scripted_server.h"
#include "src/controller/event_writer.h"

namespace keelson::controller {
namespace {

class EventLimits : public ::testing::Test {
 protected:
  // How many are written of `count` Events, which are about so many objects in turn.
  std::size_t written_of(std::size_t count, std::size_t objects) {
    server_->received.clear();
    server_->replies.assign(count, {});
    for (std::size_t i = 0; i < count; ++i) {
      events_.record({.about = Object::make(resources::pods(), "a", std::to_string(i % objects)),
                      .reason = "Tested"});
    }
    loop_.run(events_.flush());
    return server_->received.size();
  }

  Loop loop_{Loop::Time::simulated};
  std::shared_ptr<scripted::Server> server_ = std::make_shared<scripted::Server>();
  EventWriter events_{Client(server_), "tester", [] { return Timestamp(); }};
};

TEST_F(EventLimits, AnObjectGetsABurstAndThenOneInFiveMinutes) {
  EXPECT_EQ(written_of(25, 1), 25U);
  EXPECT_EQ(written_of(1000, 1), 0U);
  loop_.run(scripted::pass_time(5min));
  EXPECT_EQ(written_of(1000, 1), 1U);
}

TEST_F(EventLimits, NormalEventsDoNotUseUpTheWarnings) {
  server_->replies.assign(30, {});
  for (int i = 0; i < 30; ++i) {
    events_.record({.about = Object::make(resources::pods(), "a", "0"), .is_warning = false});
  }
  loop_.run(events_.flush());
  EXPECT_EQ(server_->received.size(), 25U);
  EXPECT_EQ(written_of(30, 1), 25U);
}

TEST_F(EventLimits, AThousandMayWait) {
  EXPECT_EQ(written_of(1000, 1000), 1000U);
  EXPECT_EQ(written_of(20'000, 20'000), 1000U);
}

}  // namespace
}  // namespace keelson::controller
