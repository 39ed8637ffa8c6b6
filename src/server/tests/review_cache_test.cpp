#include "src/server/chain/review_cache.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"

namespace keelson::server {
namespace {

class ReviewCacheTest : public ::testing::Test {
 protected:
  using Numbers = ReviewCache<std::size_t>;

  static ReviewKey key(std::size_t number) {
    ReviewKey digest{};
    std::memcpy(digest.data(), &number, sizeof(number));
    return digest;
  }

  static Task<Result<Numbers::Answer>> answer(std::size_t number, bool is_refusal) {
    co_await sleep_for(1s);
    co_return Numbers::Answer{.value = number, .lifetime = 24h, .is_refusal = is_refusal};
  }

  Task<> ask(std::size_t number, bool is_refusal) {
    const auto reply = co_await answers_.ask(key(number), answer(number, is_refusal));
    if (reply) co_return;
    EXPECT_EQ(reply.error().code(), 429);
    ++turned_away_;
  }

  // Each is a new question.
  void ask_at_once(std::size_t count, bool is_refusal = false) {
    Scope scope;
    for (std::size_t i = 0; i < count; ++i) scope.spawn(ask(asked_++, is_refusal));
    loop_.run(scope.join());
  }

  void ask_in_rounds(std::size_t count, bool is_refusal = false) {
    for (std::size_t done = 0; done < count; done += 1024) ask_at_once(1024, is_refusal);
  }

  std::size_t known_of_the_first(std::size_t count) const {
    std::size_t known = 0;
    for (std::size_t i = 0; i < count; ++i) known += answers_.find(key(i)) != nullptr ? 1 : 0;
    return known;
  }

  Loop loop_{Loop::Time::simulated};
  Numbers answers_;
  std::size_t asked_ = 0;
  std::size_t turned_away_ = 0;
};

TEST_F(ReviewCacheTest, AreAllKeptUpToTheLimitAndNoMorePastIt) {
  ask_in_rounds(32'768);
  EXPECT_EQ(known_of_the_first(asked_), 32'768U);
  ask_in_rounds(70'000);
  EXPECT_LE(known_of_the_first(asked_), 32'768U);
  EXPECT_GT(known_of_the_first(asked_), 16'384U);
}

TEST_F(ReviewCacheTest, OutlastAFloodOfRefusals) {
  ask_in_rounds(12'288, true);
  ask_in_rounds(20'480);
  ask_in_rounds(70'000, true);
  EXPECT_EQ(known_of_the_first(12'288), 0U);
  EXPECT_EQ(known_of_the_first(32'768), 20'480U);
  EXPECT_LE(known_of_the_first(asked_), 32'768U);
}

TEST_F(ReviewCacheTest, AreAwaitedOnlyUpToTheLimit) {
  ask_at_once(16'384);
  EXPECT_EQ(turned_away_, 0U);
  ask_at_once(50'000);
  EXPECT_EQ(turned_away_, 50'000U - 16'384U);
}

}  // namespace
}  // namespace keelson::server
