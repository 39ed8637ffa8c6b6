#include <gtest/gtest.h>

#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"

namespace keelson::policy {
namespace {

// The exit code, then standard output and standard error.
std::string run_jp(std::vector<std::string> arguments, std::string input = {}) {
  arguments.insert(arguments.begin(), {KEELSON_BINARY, "policy", "jp"});
  const auto outcome = testing::run({.command = std::move(arguments), .input = std::move(input)});
  if (!outcome) return outcome.error().message();
  return fmt::format("{} {}{}", outcome->exit_code, outcome->output, outcome->errors);
}

TEST(JpCommand, QueriesFilesAndStandardInput) {
  const testing::TemporaryFolder folder;
  const std::string object = folder.write("object.yaml", "\xEF\xBB\xBF---\r\nx: [a, <b>]\r\n");
  const std::string query = folder.write("query", "\xEF\xBB\xBFto_upper(x[0])");
  EXPECT_EQ(run_jp({"query", "-i", object, "-c", "x"}), "0 # x\n[\"a\",\"\\u003cb\\u003e\"]\n");
  EXPECT_EQ(run_jp({"query", "-i", object, "-u", "-q", query}), "0 # to_upper(x[0])\nA\n");
  EXPECT_EQ(run_jp({"query", "-i", object}, "x[0]"), "0 # x[0]\n\"a\"\n");
  EXPECT_EQ(run_jp({"query", "x"}, R"({"x": [1]})"), "0 # x\n[\n  1\n]\n");
}

TEST(JpCommand, NamesWhatIsWrong) {
  for (const auto& [outcome, expected] : std::vector<std::pair<std::string, std::string_view>>{
           {run_jp({"query"}), "at least one query or input object is required"},
           {run_jp({"query", "y"}, "x: 1"), R"(Unknown key "y" in path)"},
           {run_jp({"query", "x.]"}, "x: 1"), "\nx.]\n  ^"},
           {run_jp({"query", "x"}, "x: 1\ny: ["), "line "},
           {run_jp({"function", "nope"}), R"(there is no function "nope")"}}) {
    EXPECT_TRUE(outcome.starts_with("1 ") && outcome.contains(expected)) << outcome;
  }
}

TEST(JpCommand, DescribesFunctionsAndExpressions) {
  EXPECT_TRUE(run_jp({"function"}).starts_with("0 Name: add\n  Signature: add(any, any) any\n"));
  EXPECT_EQ(run_jp({"function", "abs"}), "0 Name: abs\n  Signature: abs(number) number\n\n");
  EXPECT_EQ(run_jp({"parse", "a"}), "0 # a\nASTField {\n  value: \"a\"\n}\n\n");
}

}  // namespace
}  // namespace keelson::policy
