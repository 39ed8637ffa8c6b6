#include "keelson/base/base64url.h"

#include <gtest/gtest.h>

namespace keelson {
namespace {

TEST(Base64Url, UsesTheUrlAlphabetWithoutPadding) {
  EXPECT_EQ(encode_base64url("\xfb\xff"), "-_8");
  for (const std::string_view bytes : {"", "a", "ab", "abc", "\xfb\xff"}) {
    EXPECT_EQ(decode_base64url(encode_base64url(bytes)).value_or("refused"), bytes);
  }
}

TEST(Base64Url, RefusesOtherSpellings) {
  for (const std::string_view text : {"+_8", "-/8", "-_8=", "YQ==", "Y", "Y Q"}) {
    EXPECT_FALSE(decode_base64url(text)) << text;
  }
}

}  // namespace
}  // namespace keelson
