#include "src/controller/queue.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"

#include "src/controller/dependencies.h"

namespace keelson::controller {
namespace {

class QueueTest : public ::testing::Test {
 protected:
  Work& work(std::string_view name) { return queue_.work_for(Key("", name)); }

  // The names of the keys that are due, each of which then ends its run.
  static std::string drain(Queue& queue) {
    std::string names;
    while (Work* next = queue.take()) {
      names += next->key.name();
      queue.done(*next);
    }
    return names;
  }

  static Task<> pause(Duration duration) { co_await sleep_for(duration); }

  Loop loop_{Loop::Time::simulated};
  Queue queue_{0s};
};

TEST_F(QueueTest, RunsEachKeyOnceWithChangesBeforeTheBackground) {
  queue_.wake(work("a"), Queue::Priority::background);
  queue_.wake(work("b"), Queue::Priority::background);
  for (const char* name : {"c", "b", "c"}) queue_.wake(work(name));
  queue_.wake(work("d"), Queue::Priority::first);
  EXPECT_EQ(drain(queue_), "dcba");
}

TEST_F(QueueTest, AKeyWokenWhileItRunsGetsOneMoreTurnAfterwards) {
  queue_.wake(work("a"));
  Work* running = queue_.take();
  queue_.wake(work("a"));
  queue_.wake(work("a"));
  EXPECT_EQ(queue_.take(), nullptr);
  queue_.done(*running);
  EXPECT_EQ(drain(queue_), "a");
}

TEST_F(QueueTest, TheEarlierDeadlineWins) {
  for (const Duration delay : {9s, 2s, 5s}) queue_.wake_at(work("a"), now() + delay);
  EXPECT_EQ(drain(queue_), "");
  loop_.run(pause(2s));
  EXPECT_EQ(drain(queue_), "a");
  loop_.run(pause(1min));
  EXPECT_EQ(drain(queue_), "");
}

TEST_F(QueueTest, ChangesWithinABatchPeriodShareARun) {
  Queue batching(1s);
  for (int change = 0; change < 2; ++change) {
    batching.wake(batching.work_for(Key("", "a")));
    EXPECT_EQ(drain(batching), "");
    loop_.run(pause(500ms));
  }
  EXPECT_EQ(drain(batching), "a");
}

TEST_F(QueueTest, AChangeWakesJustThoseWhoReadIt) {
  const Index by_node{.name = "node", .terms = [](const Object& pod) {
                        return std::vector{std::string(pod["node"].as_string())};
                      }};
  Source pods{.snapshot = Snapshot({by_node})};
  const auto selector = [](const char* text) { return LabelSelector::parse(text).value(); };
  Dependencies dependencies;
  dependencies.read_object(work("a"), pods, Key("shop", "web"), false);
  dependencies.read_object(work("b"), pods, Key("shop", "web"), true);
  dependencies.read_list(work("c"), pods, "shop", selector("app=web,tier=front"));
  dependencies.read_list(work("d"), pods, "", selector("app in (db,cache)"));
  dependencies.read_list(work("e"), pods, "shop", selector("!app"));
  dependencies.read_list(work("f"), pods, "bank", {});
  dependencies.read_term(work("g"), pods, "node", "one");
  const auto woken_by = [&](const Change& change, bool is_material = true) {
    dependencies.wake(pods, change, {.by_default = is_material});
    std::string names = drain(queue_);
    std::ranges::sort(names);
    return names;
  };

  const Object web = Object::make(resources::pods(), "shop", "web").with_label("app", "web");
  const Object other = Object::make(resources::pods(), "shop", "other");
  EXPECT_EQ(woken_by({.after = web}), "ab");
  EXPECT_EQ(woken_by({.before = web, .after = web}, false), "b");
  EXPECT_EQ(woken_by({.before = web.with_label("tier", "front"), .after = web}), "abc");
  EXPECT_EQ(woken_by({.before = other, .after = other.with_label("app", "cache")}), "de");
  EXPECT_EQ(woken_by({.before = other.with({"node"}, "one")}), "eg");
  EXPECT_EQ(woken_by({.after = Object::make(resources::pods(), "bank", "web")}), "f");
  dependencies.forget(work("a"));
  EXPECT_EQ(woken_by({.before = web}), "b");
}

}  // namespace
}  // namespace keelson::controller
