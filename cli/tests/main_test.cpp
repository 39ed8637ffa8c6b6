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

}  // namespace
}  // namespace keelson
