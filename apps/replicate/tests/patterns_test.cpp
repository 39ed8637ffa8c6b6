#include "apps/replicate/patterns.h"

#include <gtest/gtest.h>

namespace keelson::replicate {
namespace {

TEST(Patterns, MatchWholeNames) {
  struct Row {
    std::string_view list;
    std::vector<std::string_view> matched;
    std::vector<std::string_view> unmatched;
  };
  const std::vector<Row> rows = {
      {"a, b ,\r\n c,", {"a", "b", "c"}, {"ab", "d"}},
      {"", {}, {"a"}},
      {"dev|prod", {"dev", "prod"}, {"dev-guest", "preprod"}},
      {"^dev$", {"dev"}, {"dev-1"}},
      {"*", {"a", "kube-system"}, {}},
      {"*-dev,^*-qa", {"a-dev", "b-qa"}, {"a-dev-1", "dev"}},
      {R"((?i)DEV,n\d,[[:alpha:]_]+-[^A-Z])", {"dev", "n1", "a-1"}, {"n11"}},
      {"app-[0-9]*", {"app-1", "app-22"}, {"app-x"}},
      {"n[0-9]{1,3},b", {"n1", "n123", "b"}, {"n1234"}},
  };
  for (const Row& row : rows) {
    const Patterns patterns(row.list);
    EXPECT_EQ(patterns.problem(), "") << row.list;
    for (const auto name : row.matched) EXPECT_TRUE(patterns.matches(name)) << row.list << name;
    for (const auto name : row.unmatched) EXPECT_FALSE(patterns.matches(name)) << row.list << name;
  }
}

TEST(Patterns, MatchAnywhereForExclusions) {
  const Patterns patterns("kube,^x$", Patterns::Match::anywhere);
  EXPECT_TRUE(patterns.matches("my-kube-system"));
  EXPECT_TRUE(patterns.matches("x"));
  EXPECT_FALSE(patterns.matches("xx"));
}

TEST(Patterns, ABadOneIsNamedAndTheOthersWork) {
  for (const std::string bad :
       {"a(", "a b", "a;b", "(?=a)", "(a{999}){999}", "Dev", "a_b", "ns/name", "${NAMESPACES}",
        "{a", "a\u00a0", "[a-z]+_.*", "kube-*", "a-*-b"}) {
    const Patterns patterns("good," + bad);
    EXPECT_TRUE(patterns.problem().starts_with('"' + bad + '"')) << patterns.problem();
    EXPECT_TRUE(patterns.matches("good"));
  }
}

TEST(Patterns, AGlobMatchesWhatItDoesInThePeer) {
  EXPECT_TRUE(Patterns("app-*").matches("app"));
  EXPECT_FALSE(Patterns("app-*").matches("app-1"));
  EXPECT_EQ(Patterns("kube-*", Patterns::Match::anywhere).problem(), "");
}

TEST(Patterns, OnlyExpressionsAreLimited) {
  const auto numbered = [](int count, std::string_view ending) {
    std::string list;
    for (int i = 0; i < count; ++i) list.append("n" + std::to_string(i)).append(ending) += ',';
    return Patterns(list);
  };
  EXPECT_EQ(numbered(30'000, "").problem(), "");
  EXPECT_TRUE(numbered(1000, "-.").matches("n999-a"));
  EXPECT_FALSE(numbered(30'000, "-.").matches("n1000-a"));
  EXPECT_TRUE(numbered(1001, "-.").problem().contains("limit of 1000"));

  // Each letter is an instruction.
  EXPECT_EQ(numbered(99, "a{1000}").problem(), "");
  EXPECT_TRUE(numbered(30'000, "a{1000}").problem().contains("compiled size"));
  EXPECT_EQ(numbered(1, "(a{1000}b{1000}c{1000}d{1000}e{1000}f{1000})").problem(), "");
  EXPECT_TRUE(numbered(1, std::string(100'000, '.')).problem().contains("too large"));
}

}  // namespace
}  // namespace keelson::replicate
