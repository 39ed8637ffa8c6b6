#include "keelson/command/command.h"

#include <gtest/gtest.h>

#include "keelson/base/text.h"

namespace keelson {
namespace {

// "<exit code> <standard output><standard error>" of a program that prints its settings.
std::string outcome_of(std::string_view line) {
  bool verbose = false;
  bool secrets = true;
  std::string output;
  std::int64_t count = 0;
  Duration period = 30min;
  std::vector<std::string> files;
  std::vector<std::string> kinds = {"a"};
  const auto print = [&](const std::vector<std::string>& arguments) -> Result<int> {
    if (output == "fail") return fail("it broke");
    fmt::print("{:d}{:d} {} {} {} [{}] [{}] [{}]", verbose, secrets, output, count,
               format_duration(period), join(files, "|"), join(kinds, "|"), join(arguments, "|"));
    return 7;
  };
  const Command apply{.name = "apply",
                      .summary = "Applies",
                      .examples = "tool apply x",
                      .arguments = "FILE...",
                      .flags = {{"copy-secrets", &secrets, "Secrets", 's'},
                                {"output", &output, "Format", 'o'},
                                {"count", &count, "How many", 'c'},
                                {"period", &period, "How often"},
                                {"file", &files, "Files", 'f'},
                                {"kinds", &kinds, "Kinds", 0, true}},
                      .run = print};
  const Command tool{.name = "tool",
                     .summary = "A tool",
                     .flags = {{"verbose", &verbose, "More", 'v'}},
                     .subcommands = {apply, {.name = "serve", .summary = "Serves", .run = print}},
                     .version = "tool 1"};
  std::vector<std::string> words;
  for (const std::string_view word : split(line, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  const int code = run_command(tool, words);
  const std::string errors = ::testing::internal::GetCapturedStderr();
  return fmt::format("{} {}{}", code, ::testing::internal::GetCapturedStdout(), errors);
}

using Cases = std::vector<std::pair<std::string_view, std::string_view>>;

TEST(Command, ReadsGosSyntaxAndKubectls) {
  const Cases cases = {
      {"apply", "7 01  0 30m0s [] [a] []"},
      {"apply -copy-secrets=false -period 1h30m -count=-3", "7 00  -3 1h30m0s [] [a] []"},
      {"apply --copy-secrets false", "7 01  0 30m0s [] [a] [false]"},
      {"apply --output=a=b --count 2", "7 01 a=b 2 30m0s [] [a] []"},
      {"apply -o json --output=", "7 01  0 30m0s [] [a] []"},
      {"apply -vojson -c=4 -s=0", "7 10 json 4 30m0s [] [a] []"},
      {"apply -o --help", "7 01 --help 0 30m0s [] [a] []"},
      {"-v apply x -f 1,2 - -f - y", "7 11  0 30m0s [1,2|-] [a] [x|-|y]"},
      {"apply --kinds b,c --kinds=d", "7 01  0 30m0s [] [b|c|d] []"},
      {"apply --kinds=", "7 01  0 30m0s [] [] []"},
      {"apply help -- -v --", "7 01  0 30m0s [] [a] [help|-v|--]"},
      {"apply -o fail", "1 tool apply: it broke\n"},
      {"--version", "0 tool 1\n"},
      {"serve -version", "0 tool 1\n"},
  };
  for (const auto& [line, expected] : cases) EXPECT_EQ(outcome_of(line), expected) << line;
}

TEST(Command, NamesWhatIsWrong) {
  const Cases cases = {
      {"aply", R"(tool: unknown command "aply"; did you mean apply?)"},
      {"apply --token=secret", R"(tool apply: unknown flag "--token")"},
      {"apply -perid=1s", R"(tool apply: unknown flag "-perid"; did you mean --period?)"},
      {"apply ---output", R"(tool apply: unknown flag "---output"; did you mean --output?)"},
      {"apply -vx", R"(tool apply: unknown flag "-vx")"},
      {"apply -=", R"(tool apply: unknown flag "-")"},
      {"apply --output", "tool apply: --output needs a value"},
      {"apply -v=yes", R"(tool apply: --verbose: "yes" is neither true nor false)"},
      {"apply -c 1.5", R"(tool apply: --count: "1.5" is not a whole number that fits in 64 bits)"},
      {"serve -v false",
       R"(tool serve: unexpected argument "false"; a boolean flag takes its value after '=')"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_EQ(split(outcome_of(line), '\n').front(), fmt::format("2 {}", message)) << line;
  }
  EXPECT_TRUE(outcome_of("apply --period=5").starts_with("2 tool apply: --period: "));
}

TEST(Command, ShowsHelp) {
  EXPECT_EQ(outcome_of("apply --help"), R"(0 Applies

Usage:
  tool apply [flags] FILE...

Flags:
  -s, --copy-secrets     Secrets (default true)
  -o, --output string    Format
  -c, --count number     How many
      --period duration  How often (default 30m0s)
  -f, --file strings     Files
      --kinds strings    Kinds (default a)
  -v, --verbose          More
  -h, --help             Show this page

Examples:
  tool apply x
)");
  EXPECT_EQ(outcome_of("help apply"), outcome_of("apply -h"));
  EXPECT_TRUE(outcome_of("").starts_with("2 A tool\n\nUsage:\n  tool COMMAND\n\nCommands:\n"));
}

}  // namespace
}  // namespace keelson
