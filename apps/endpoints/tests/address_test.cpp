#include "apps/endpoints/address.h"

#include <gtest/gtest.h>

namespace keelson::endpoints {
namespace {

TEST(Address, HasOneSpelling) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"10.1.2.3", "10.1.2.3"},
      {"10.0.2.03", "10.0.2.3"},
      {"010.001.002.0099", "10.1.2.99"},
      {"::ffff:10.1.2.3", "10.1.2.3"},
      {"0:0:0:0:0:FFFF:a01:203", "10.1.2.3"},
      {"224.0.1.1", "224.0.1.1"},
      {"FD00:0000:0:0:0:0:0:000A", "fd00::a"},
      {"fd00::", "fd00::"},
      {"::10.1.2.3", "::a01:203"},
      {"1:0:2:3:4:5:6:7", "1:0:2:3:4:5:6:7"},
      {"1:0:0:2:3:0:0:4", "1::2:3:0:0:4"},
      {"1:0:0:2:0:0:0:4", "1:0:0:2::4"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(canonical_address(text).value_or("refused"), expected) << text;
  }
}

TEST(Address, IsRefusedWithItsCause) {
  const std::pair<std::string_view, std::vector<std::string_view>> cases[] = {
      {"is not an IP address",
       {"",          "web",        "1.2.3",         "1.2.3.4.5",        "1.2.3.4.",  "1.2.3.",
        "1.2.3.256", "1.2..4",     "1.2.3.-4",      " 1.2.3.4",         "1.2.3.4/8", ":",
        ":::",       "1::2::3",    "1:2:3:4:5:6:7", "1:2:3:4:5:6:7::8", "12345::",   "fd00::1%eth0",
        "1.2.3.4::", "::1.2.3.4:5"}},
      {"is unspecified", {"0.0.0.0", "::"}},
      {"is loopback", {"127.9.0.1", "::1", "::ffff:127.0.0.1"}},
      {"is link-local", {"169.254.0.7", "224.0.0.251", "fe80::1", "febf::1", "ff02::1"}},
  };
  for (const auto& [cause, texts] : cases) {
    for (const std::string_view text : texts) {
      const auto address = canonical_address(text);
      EXPECT_TRUE(!address && address.error().message().contains(cause)) << text;
    }
  }
}

}  // namespace
}  // namespace keelson::endpoints
