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

TEST(Binary, ActsAsTheKyvernoCliUnderItsNames) {
  const testing::TemporaryFolder folder;
  for (const char* name : {"kyverno", "kubectl-kyverno"}) {
    std::filesystem::create_symlink(std::filesystem::absolute(KEELSON_BINARY), folder.path(name));
    const auto run = [&](std::vector<std::string> words) {
      words.insert(words.begin(), folder.path(name));
      return testing::run({.command = words}).value();
    };
    EXPECT_TRUE(run({"version"}).output.starts_with("Version: "));
    EXPECT_TRUE(run({"-v", "4", "jp", "function", "truncate", "--logtostderr"})
                    .output.contains("Name: truncate"));
    const std::string policy = folder.write(
        "p.yaml", "{apiVersion: kyverno.io/v1, kind: Policy, metadata: {name: p}, spec: {}}");
    EXPECT_TRUE(run({"--kubeconfig", folder.path("absent"), "apply", policy, "--cluster"})
                    .errors.contains("absent"));
    EXPECT_EQ(run({"create", "test"}).exit_code, 1);
    EXPECT_EQ(run({"serve"}).exit_code, 2);
  }
}

TEST(Binary, CompletesCommandsAndFlagsInBash) {
  const auto completions = [](std::string_view words) {
    const std::string script = fmt::format(
        "source <({} completion bash); COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); "
        "_keelson; echo ${{COMPREPLY[*]}}",
        KEELSON_BINARY, words);
    return testing::run({.command = {"bash", "-c", script}}).value().output;
  };
  EXPECT_EQ(completions("keelson rep"), "replicate\n");
  EXPECT_EQ(completions("keelson policy ap"), "apply\n");
  EXPECT_EQ(completions("keelson replicate --dry-run --pull"), "--pull-only\n");
  EXPECT_EQ(completions("keelson proxy kubeconfig --s"), "--server\n");
}

TEST(Binary, ProxyKubeconfigListsItsOwnFlagsAndAcceptsTheProxys) {
  const std::string help =
      testing::run({.command = {KEELSON_BINARY, "proxy", "kubeconfig", "--help"}}).value().output;
  EXPECT_TRUE(help.contains("--member-contexts strings")) << help;
  EXPECT_FALSE(help.contains("--listen")) << help;

  const std::string printed =
      testing::run({.command = {KEELSON_BINARY, "proxy", "--member=eu=/dev/null", "kubeconfig",
                                "--member=us=/dev/null", "--listen=127.0.0.1:1",
                                "--server=https://127.0.0.1:1", "--user=me"}})
          .value()
          .output;
  EXPECT_TRUE(printed.contains("/clusters/eu") && printed.contains("/clusters/us")) << printed;
}

TEST(Binary, ItsManPageHasEachCommandsFlags) {
  const std::string page = testing::run({.command = {KEELSON_BINARY, "man"}}).value().output;
  EXPECT_TRUE(page.contains(".SS keelson policy apply"));
  EXPECT_TRUE(page.contains(R"(.B \-\-resync\-period duration)"));
}

}  // namespace
}  // namespace keelson
