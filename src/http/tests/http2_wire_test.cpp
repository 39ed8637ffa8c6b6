#include "src/http/tests/frames.h"
#include "src/http/tests/server_fixture.h"

namespace keelson::http {
namespace {

class Http2Wire : public ServerFixture {
 protected:
  // The server must end the connection, and go on serving others.
  void expect_cut_off(const std::string& bytes) {
    const auto channel = dial(Offer::both_versions);
    channel->write(frames::preface() + bytes);
    read_to_end(*channel);
    EXPECT_TRUE(eventually([&] { return tally_.alive == 0; }));
    EXPECT_EQ(ask({.target = "/who"}), "200 nobody");
  }
};

TEST_F(Http2Wire, RunsNoMoreStreamsThanTheLimit) {
  start(Dialect::http2, {.max_streams = 20});
  const auto channel = dial(Offer::both_versions);
  channel->write(frames::preface());
  for (unsigned id = 1; id < 1000; id += 2) channel->write(frames::get(id, "/gate"));
  const std::string last_refusal =
      frames::frame(frames::kReset, 0, 999, frames::number(frames::kRefusedStream));
  for (std::string answer; !answer.contains(last_refusal);) {
    ASSERT_TRUE(loop_.run(channel->read_into(&answer, now() + 60s)));
  }
  EXPECT_EQ(tally_.requests, 20);
}

TEST_F(Http2Wire, CutsOffRapidResets) {
  start();
  std::string bytes;
  for (unsigned id = 1; id < 20'000; id += 2) {
    bytes += frames::get(id, "/gate") +
             frames::frame(frames::kReset, 0, id, frames::number(frames::kCancel));
  }
  expect_cut_off(bytes);
  EXPECT_LT(tally_.requests, 10);
}

TEST_F(Http2Wire, CutsOffPingFloodsAndEndlessHeaders) {
  start();
  std::string pings;
  std::string header = frames::get(1, "/who", 0);
  for (int count = 0; count < 20'000; ++count) {
    pings += frames::frame(frames::kPing, 0, 0, "12345678");
    header += frames::frame(frames::kContinuation, 0, 1);
  }
  expect_cut_off(pings);
  expect_cut_off(header);
  expect_cut_off("no frame at all");
}

TEST_F(Http2Wire, EndsAnUnfinishedHeaderEvenBesideAnOpenStream) {
  start(Dialect::http2, {.header_timeout = 500ms});
  expect_cut_off(frames::get(1, "/gate") + frames::get(3, "/who", 0));
}

TEST_F(Http2Wire, SendsAnIdleConnectionAwayButNotAWatcher) {
  start(Dialect::http2, {.idle_timeout = 300ms});
  Response watch = open("/watch");
  EXPECT_EQ(read(watch.body), "first\n");
  const auto idle = dial(Offer::both_versions);
  idle->write(frames::preface() + frames::get(1, "/who"));
  EXPECT_TRUE(read_to_end(*idle).ends_with(
      frames::frame(frames::kGoAway, 0, 0, frames::number(1) + frames::number(0))));
  open_gate();
  EXPECT_EQ(read(watch.body), "second\n");
}

}  // namespace
}  // namespace keelson::http
