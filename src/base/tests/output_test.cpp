#include <gtest/gtest.h>
#include <unistd.h>

#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"

namespace keelson {

TEST(Log, AUsersTextCannotForgeALine) {
  for (const log::Format format : {log::Format::json, log::Format::plain}) {
    log::configure(log::Level::info, format);
    ::testing::internal::CaptureStderr();
    log::debug("hidden");
    log::warning("odd", {{"name", "a\nlevel=error"}});
    const std::string line = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    EXPECT_TRUE(line.contains(R"("a\nlevel=error")")) << line;
  }
}

TEST(Metrics, SeriesBeyondTheLimitShareOne) {
  const auto count = [](int i) {
    metrics::Counter("test_many_total", "Counts.", {{"i", std::to_string(i)}}).add();
  };
  for (int i = 0; i < 20'003; ++i) count(i);
  count(7);
  const std::string text = metrics::render();
  EXPECT_TRUE(text.contains(R"(test_many_total{overflow="true"} 3)"));
  EXPECT_TRUE(text.contains(R"(test_many_total{i="7"} 2)"));
}

TEST(Metrics, TellWhatTheProcessCosts) {
  const std::string text = metrics::render();
  const auto value_of = [&](const std::string& name) {
    return std::stod(text.substr(text.find("\n" + name) + name.size() + 2));
  };
  EXPECT_GT(value_of("process_cpu_seconds_total"), 0);
  EXPECT_GT(value_of("process_resident_memory_bytes"), 1e6);
}

TEST(Metrics, HandlesOfOneSeriesAddUp) {
  metrics::Counter("test_total", "Counts.", {{"kind", "a\"b"}}).add();
  metrics::Counter("test_total", "Counts.", {{"kind", "a\"b"}}).add(2);
  EXPECT_TRUE(metrics::render().contains(R"(test_total{kind="a\"b"} 3)"));
}

TEST(File, ReadsBackAndKeepsItsLimit) {
  const std::string path = fmt::format("{}keelson-file-{}", ::testing::TempDir(), ::getpid());
  EXPECT_EQ(read_file(path).error().reason(), "NotFound");
  ASSERT_TRUE(write_file(path, "12345"));
  EXPECT_EQ(read_file(path, 5).value(), "12345");
  EXPECT_FALSE(read_file(path, 4));
  EXPECT_FALSE(read_file("/dev/zero", 100'000));
  ::unlink(path.c_str());
}

}  // namespace keelson
