#include "keelson/async/serving_thread.h"

#include <gtest/gtest.h>

#include <string>
#include <thread>

#include "keelson/async/loop.h"

namespace keelson {
namespace {

using Journal = Published<std::string>;

// Writes down what happens to it. The command "hang" never ends, and "fail" fails.
class JournalService {
 public:
  ~JournalService() { note("destroyed"); }

  Task<Result<>> start(Journal journal, std::thread::id caller, std::shared_ptr<const int> socket) {
    journal_ = std::move(journal);
    EXPECT_NE(std::this_thread::get_id(), caller);
    if (!socket) co_return Error("no socket");
    socket_ = socket;
    co_return Result<>();
  }

  Task<Result<>> handle(std::string command) {
    note(command);
    if (command == "hang") co_await sleep_until(Instant::max());
    co_return command == "fail" ? Result<>(Error("failed")) : Result<>();
  }

  Task<> drain() {
    co_await yield();
    socket_.reset();
    note("drained");
  }

 private:
  void note(const std::string& event) const {
    owner_.check();
    journal_.publish(*journal_.latest() + event + ";");
  }

  OwnerThread owner_;
  Journal journal_;
  std::shared_ptr<const int> socket_;
};

TEST(ServingThread, HandlesCommandsInOrderAndDrainsPastOneThatHangs) {
  Loop loop;
  const Journal journal;
  {
    auto socket = std::make_shared<const int>();
    const std::weak_ptr<const int> open = socket;
    ServingThread<std::string> thread;
    ASSERT_TRUE(loop.run(
        thread.start<JournalService>(journal, std::this_thread::get_id(), std::move(socket))));
    EXPECT_TRUE(thread.post("first"));
    EXPECT_TRUE(loop.run(thread.call("second")));
    EXPECT_EQ(loop.run(thread.call("fail")).error().message(), "failed");
    EXPECT_TRUE(thread.post("hang"));
    EXPECT_FALSE(open.expired());
    EXPECT_TRUE(loop.run(thread.drain()));
    EXPECT_TRUE(open.expired());
    EXPECT_EQ(*journal.latest(), "first;second;fail;hang;drained;");
  }
  EXPECT_TRUE(journal.latest()->ends_with("drained;destroyed;"));
}

TEST(ServingThread, ReportsAFailedStartAndThenRefusesCommands) {
  Loop loop;
  ServingThread<std::string> thread;
  const Result<> started = loop.run(thread.start<JournalService>(
      Journal(), std::this_thread::get_id(), std::shared_ptr<const int>()));
  EXPECT_EQ(started.error().message(), "no socket");
  EXPECT_FALSE(thread.post("first"));
  EXPECT_FALSE(loop.run(thread.call("second")));
  EXPECT_FALSE(loop.run(thread.drain()));
}

}  // namespace
}  // namespace keelson
