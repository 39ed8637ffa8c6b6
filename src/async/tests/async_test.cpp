#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "keelson/async/coalescing.h"
#include "keelson/async/loop.h"
#include "keelson/async/threads.h"
#include "keelson/base/file.h"

namespace keelson {
namespace {

Task<int> number_after(Duration delay, int number) {
  co_await sleep_for(delay);
  co_return number;
}

Task<> append_after(Duration delay, char letter, std::string* text) {
  co_await sleep_for(delay);
  *text += letter;
}

Task<> hold_forever(std::shared_ptr<int> /*held*/) { co_await sleep_until(Instant::max()); }

Task<> use_permit(Semaphore* semaphore, int* uses) {
  const Semaphore::Permit permit = co_await semaphore->acquire();
  ++*uses;
  co_await sleep_for(1s);
}

Task<> count_to(int last, Mailbox<int>::Sender sender) {
  for (int number = 1; number <= last; ++number) {
    while (!sender.send(number)) co_await sleep_for(1ms);
  }
  co_await sleep_until(Instant::max());
}

Task<bool> is_readable(Pollable* pollable) { co_return co_await pollable->readable(now() + 20ms); }

Task<> cancel_scope(Scope* scope) {
  scope->cancel();
  co_return;
}

Task<> wait_for_signal(Signal* signal) { co_await signal->wait(); }

void wake_from_another_thread() {
  Loop loop(Loop::Time::simulated);
  Signal signal;
  Scope scope;
  scope.spawn(wait_for_signal(&signal));
  loop.run(number_after(1s, 0));
  std::thread([&] { signal.notify(); }).join();
}

void cancel_own_scope() {
  Loop loop;
  Scope scope;
  scope.spawn(cancel_scope(&scope));
  loop.run(scope.join());
}

}  // namespace

TEST(Loop, TimersFireInOrderOnVirtualTime) {
  Loop loop(Loop::Time::simulated);
  const Instant start = now();
  std::string order;
  Scope scope;
  scope.spawn(append_after(2h, 'c', &order));
  scope.spawn(append_after(1h, 'a', &order));
  scope.spawn(append_after(1h, 'b', &order));
  loop.run(scope.join());
  EXPECT_EQ(order, "abc");
  EXPECT_EQ(now() - start, 2h);
}

TEST(Scope, ADeadlineCancelsTheTaskAndFreesWhatItHeld) {
  Loop loop(Loop::Time::simulated);
  const auto held = std::make_shared<int>();
  EXPECT_FALSE(loop.run(with_deadline(now() + 1s, hold_forever(held))));
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_EQ(loop.run(with_deadline(now() + 2s, number_after(1s, 7))), 7);
  EXPECT_EQ(loop.run(race(number_after(2s, 1), number_after(1s, 2))), 2);
}

TEST(Semaphore, ACancelledWaiterHandsItsTurnOn) {
  Loop loop(Loop::Time::simulated);
  Semaphore semaphore(1);
  Semaphore::Permit first = semaphore.try_acquire();
  int uses = 0;
  Scope cancelled;
  Scope lasting;
  cancelled.spawn(use_permit(&semaphore, &uses));
  lasting.spawn(use_permit(&semaphore, &uses));
  lasting.spawn(use_permit(&semaphore, &uses));
  loop.run(number_after(1s, 0));
  const Instant start = now();
  first.reset();
  cancelled.cancel();
  EXPECT_TRUE(loop.run(with_deadline(now() + 1h, lasting.join())));
  EXPECT_EQ(uses, 2);
  EXPECT_EQ(now() - start, 2s);
}

TEST(Pollable, WakesOnlyOnceThereIsInput) {
  Loop loop;
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  Pollable pollable(reading.number());
  EXPECT_FALSE(loop.run(is_readable(&pollable)));
  ASSERT_EQ(::write(writing.number(), "x", 1), 1);
  EXPECT_TRUE(loop.run(is_readable(&pollable)));
}

// The sender keeps the loop busy for longer than it takes for coalescing to begin.
TEST(Loop, LosesNoMessageAndNoTimerWhileItCoalesces) {
  Loop loop;
  coalesce_io(20ms);
  Mailbox<int> mailbox(4);
  const LoopThread thread(count_to, 1'000'000, mailbox.sender());
  const Instant end = now() + 1200ms;
  for (int expected = 1; now() < end; ++expected) ASSERT_EQ(loop.run(mailbox.receive()), expected);
  EXPECT_EQ(loop.run(number_after(1ms, 7)), 7);
}

TEST(Threads, AFullMailboxRefusesAndLosesNothingThatItTook) {
  Loop loop;
  Mailbox<int> mailbox(4);
  const LoopThread thread(count_to, 200, mailbox.sender());
  for (int expected = 1; expected <= 200; ++expected) {
    ASSERT_EQ(loop.run(mailbox.receive()), expected);
  }
}

TEST(Threads, ThePoolRunsElsewhereAndPublishes) {
  Loop loop;
  const Pool pool(2);
  const Published<std::string> text("before");
  const auto work = [](const Published<std::string>& shared) {
    shared.publish("after");
    return std::this_thread::get_id();
  };
  EXPECT_NE(loop.run(pool.run(work, text)), std::this_thread::get_id());
  EXPECT_EQ(*text.latest(), "after");
}

TEST(Termination, RemembersASignalThatCameEarly) {
  Loop loop;
  Termination termination;
  ASSERT_EQ(std::raise(SIGTERM), 0);
  EXPECT_TRUE(loop.run(with_deadline(now() + 30s, termination.requested())));
}

TEST(OwnershipDeathTest, MisuseEndsTheProcessWithItsName) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(wake_from_another_thread(), "does not own it");
  EXPECT_DEATH(cancel_own_scope(), "the scope that it runs in");
}

}  // namespace keelson
