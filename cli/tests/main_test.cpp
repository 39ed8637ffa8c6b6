#include <gtest/gtest.h>

#include <filesystem>

#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"

namespace keelson {
namespace {

TEST(Binary, NamesItsVersionAndCommit) {
  const auto outcome = testing::run({.command = {KEELSON_BINARY, "--version"}});
  ASSERT_TRUE(outcome) << outcome.error().message();
  EXPECT_EQ(outcome->exit_code, 0);
  EXPECT_TRUE(outcome->output.starts_with("keelson ") && outcome->output.contains(" (commit "))
      << outcome->output;
}

TEST(Binary, RefusesAnUnknownFlag) {
  const auto outcome = testing::run({.command = {KEELSON_BINARY, "--frobnicate"}});
  ASSERT_TRUE(outcome) << outcome.error().message();
  EXPECT_EQ(outcome->exit_code, 2);
  EXPECT_TRUE(outcome->errors.starts_with("keelson: unknown flag \"--frobnicate\""));
}

TEST(Binary, ActsAsReplicateUnderTheNameReplicator) {
  const testing::TemporaryFolder folder;
  std::filesystem::create_symlink(std::filesystem::absolute(KEELSON_BINARY),
                                  folder.path("replicator"));
  const auto outcome = testing::run({.command = {folder.path("replicator"), "-allow-all", "-h"}});
  ASSERT_TRUE(outcome) << outcome.error().message();
  EXPECT_EQ(outcome->exit_code, 0);
  EXPECT_TRUE(outcome->output.contains("keelson replicate [flags]")) << outcome->output;
}

}  // namespace
}  // namespace keelson
