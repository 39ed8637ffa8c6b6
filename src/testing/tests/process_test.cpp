#include "keelson/testing/process.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <optional>
#include <thread>

#include "keelson/base/file.h"
#include "keelson/testing/folder.h"
#include "keelson/testing/wait.h"

namespace keelson::testing {
namespace {

TEST(Process, PassesInputEnvironmentAndFolder) {
  const TemporaryFolder folder;
  folder.write("deep/name", "file");
  const auto outcome =
      run({.command = {"sh", "-c", R"(cat - deep/name; echo "$A ${HOME-unset}" >&2; exit 3)"},
           .input = "input ",
           .environment = {"A=1", "HOME"},
           .folder = folder.path()});
  ASSERT_TRUE(outcome);
  EXPECT_EQ(outcome->exit_code, 3);
  EXPECT_EQ(outcome->output, "input file");
  EXPECT_EQ(outcome->errors, "1 unset\n");
}

TEST(Process, NamesAMissingProgram) {
  const auto process = Process::start({.command = {"keelson-no-such-program"}});
  ASSERT_FALSE(process);
  EXPECT_EQ(process.error().message(),
            "starting keelson-no-such-program: No such file or directory");
  EXPECT_EQ(find_program("keelson-no-such-program").error().reason(), "NotFound");
  EXPECT_TRUE(find_program("sh"));
}

TEST(Process, OutlivesADeadlineAndEndsOnASignal) {
  auto process = Process::start({.command = {"sleep", "600"}});
  ASSERT_TRUE(process);
  EXPECT_FALSE(process->wait(10ms));
  EXPECT_TRUE(eventually([&] { return process->usage().resident_bytes > 0; }));
  EXPECT_GT(process->usage().cpu, 0s);
  EXPECT_EQ(process->stop()->exit_code, 128 + SIGTERM);
  EXPECT_GT(process->usage().peak_resident_bytes, 0U);
}

TEST(Process, DiesWithTheThreadThatStartedIt) {
  std::optional<Result<Process>> process;
  std::thread([&] { process = Process::start({.command = {"sleep", "600"}}); }).join();
  ASSERT_TRUE(process && *process);
  EXPECT_EQ((*process)->wait()->exit_code, 128 + SIGKILL);
}

TEST(TemporaryFolder, RemovesWhatItHolds) {
  std::string file;
  {
    const TemporaryFolder folder;
    file = folder.write("a/b", "text");
    EXPECT_EQ(read_file(file).value_or(""), "text");
  }
  EXPECT_NE(::access(file.c_str(), F_OK), 0);
}

TEST(Waiting, TellsWhenAConditionFails) {
  int calls = 0;
  EXPECT_TRUE(eventually([&] { return ++calls == 3; }));
  EXPECT_FALSE(eventually([] { return false; }, 5ms));
  EXPECT_TRUE(consistently([] { return true; }, 5ms));
  EXPECT_FALSE(consistently([&] { return ++calls < 6; }, 60s));
}

}  // namespace
}  // namespace keelson::testing
