#include "keelson/base/text.h"

#include <gtest/gtest.h>

namespace keelson {

TEST(Text, TrimsSplitsAndJoins) {
  EXPECT_EQ(trim(" \t a b\r\n"), "a b");
  EXPECT_EQ(trim("  "), "");
  EXPECT_EQ(split("a,,b", ','), (std::vector<std::string_view>{"a", "", "b"}));
  EXPECT_EQ(join(std::vector<std::string>{"", "a"}, ", "), ", a");
}

TEST(Text, ParsesOnlyWholeIntegers) {
  EXPECT_EQ(parse_integer("+7"), 7);
  EXPECT_EQ(parse_integer("-9223372036854775808"), INT64_MIN);
  for (const char* bad : {"", "+-1", "1 ", "9223372036854775808", "0x1"}) {
    EXPECT_FALSE(parse_integer(bad)) << bad;
  }
}

TEST(Text, QuotesEverySpecialByteAtEveryOffset) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\"", "\\\""},      {"\\", "\\\\"},
      {"\n", "\\n"},       {"é", "é"},
      {"\x01", "\\u0001"}, {"\xFF", "\uFFFD"},
      {"😀", "😀"},        {"\xED\xA0\x80", "\uFFFD\uFFFD\uFFFD"}};
  for (const auto& [special, escaped] : cases) {
    for (std::size_t offset = 0; offset < 20; ++offset) {
      const std::string pad(offset, 'x');
      EXPECT_EQ(quote(fmt::format("{0}{1}{0}", pad, special)),
                fmt::format("\"{0}{1}{0}\"", pad, escaped));
    }
  }
}

TEST(Text, Base64ReadsBackAndRefusesJunk) {
  EXPECT_EQ(encode_base64("keelson"), "a2VlbHNvbg==");
  std::string bytes;
  for (int i = 0; i < 260; ++i) {
    EXPECT_EQ(decode_base64(encode_base64(bytes)).value(), bytes);
    bytes += static_cast<char>(i * 7);
  }
  EXPECT_EQ(decode_base64("a2Vl\r\nbA==\n").value(), "keel");
  for (const char* bad : {"a", "a2V", "a===", "a2=l", "a 2V"}) EXPECT_FALSE(decode_base64(bad));
}

}  // namespace keelson
