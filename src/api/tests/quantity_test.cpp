#include "keelson/api/quantity.h"

#include <gtest/gtest.h>

namespace keelson {
namespace {

Quantity amount(std::string_view text) { return Quantity::parse(text).value(); }

TEST(Quantity, PrintsInCanonicalForm) {
  for (const auto& [text, canonical] :
       std::initializer_list<std::pair<const char*, const char*>>{{"0Gi", "0"},
                                                                  {"0.1", "100m"},
                                                                  {"1.5", "1500m"},
                                                                  {"1000", "1k"},
                                                                  {"+.5k", "500"},
                                                                  {"5.", "5"},
                                                                  {"1.5Gi", "1536Mi"},
                                                                  {"1024Ki", "1Mi"},
                                                                  {"0.5Ki", "512"},
                                                                  {"1.1Ki", "1126400m"},
                                                                  {"-2048Mi", "-2Gi"},
                                                                  {"15e3", "15e3"},
                                                                  {"1E4", "10e3"},
                                                                  {"1e-1", "100e-3"},
                                                                  {"2E", "2E"},
                                                                  {"0.1n", "1n"},
                                                                  {"-1.0000000001", "-1000000001n"},
                                                                  {"1e-99", "1e-9"},
                                                                  {"9Ei", "9223372036854775807"}}) {
    EXPECT_EQ(amount(text).text(), canonical) << text;
  }
}

TEST(Quantity, RefusesOtherText) {
  for (const char* text :
       {"", ".", "Gi", "1K", "1ki", "1 Gi", "1.2.3", "1e", "1e1.5", "--1", "1e1000", "1GB"}) {
    EXPECT_FALSE(Quantity::parse(text)) << text;
  }
}

TEST(Quantity, ComparesByAmount) {
  const std::array rising{"-1e900", "-1Ki", "-1k", "-1n", "0",    "1n",
                          "999m",   "1",    "1G",  "1Gi", "1e900"};
  for (std::size_t left = 0; left < rising.size(); ++left) {
    for (std::size_t right = 0; right < rising.size(); ++right) {
      EXPECT_EQ(amount(rising[left]) <=> amount(rising[right]), left <=> right);
    }
  }
  EXPECT_EQ(amount("1Ki"), amount("1.024k"));
  EXPECT_EQ(amount("1k"), Quantity(1000));
}

TEST(Quantity, CalculatesExactly) {
  EXPECT_EQ(amount("1Gi").plus(amount("512Mi")).value().text(), "1536Mi");
  EXPECT_EQ(amount("0").minus(amount("1Gi")).value().text(), "-1Gi");
  EXPECT_EQ(amount("250m").times(amount("6")).value().text(), "1500m");
  EXPECT_EQ(amount("1n").times(amount("1n")).value().text(), "1n");
  EXPECT_EQ(amount("-2").divided_by(amount("3"), 3).value().text(), "-667m");
  EXPECT_FALSE(amount("1").divided_by(amount("0")));
  EXPECT_FALSE(amount("1e100").plus(amount("1")));
  EXPECT_FALSE(amount("1e900").times(amount("1e900")));
  EXPECT_EQ(amount("1Mi").to_integer(), 1 << 20);
  EXPECT_FALSE(amount("1500m").to_integer());
  EXPECT_FALSE(amount("10E").to_integer());
  EXPECT_EQ(amount("100m").to_real(), 0.1);
}

}  // namespace
}  // namespace keelson
