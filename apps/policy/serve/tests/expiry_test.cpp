#include "apps/policy/serve/ttl/expiry.h"

#include <gtest/gtest.h>

namespace keelson::policy::serve {
namespace {

Object with_ttl(std::string_view ttl) {
  return Object::make(resources::pods(), "shop", "cart")
      .with({"metadata", "creationTimestamp"}, "2030-01-01T00:00:00Z")
      .with_label(kTtlLabel, ttl);
}

TEST(Expiry, ReadsDurationsAndTimes) {
  for (const auto& [ttl, time] : std::initializer_list<std::pair<const char*, const char*>>{
           {"0", "2030-01-01T00:00:00Z"},
           {"1.5h", "2030-01-01T01:30:00Z"},
           {"1w2d", "2030-01-10T00:00:00Z"},
           {"1Day-90minutes", "2030-01-02T01:30:00Z"},
           {"15000w", "2262-04-11T23:47:16Z"},
           {"2031-02-03", "2031-02-03T00:00:00Z"},
           {"2031-02-03T040506Z", "2031-02-03T04:05:06Z"}}) {
    const Result<Expiry> expiry = Expiry::of(with_ttl(ttl));
    ASSERT_TRUE(expiry) << ttl;
    EXPECT_EQ(format_timestamp(expiry->time), time) << ttl;
  }
}

TEST(Expiry, GuessesNothing) {
  for (const char* ttl : {"", "10", "10ay", "d", "1y2d", "1.5d", "1month", "99999999999w",
                          "2031-02-30", "2031-02-03T0405Z"}) {
    EXPECT_FALSE(Expiry::of(with_ttl(ttl))) << ttl;
  }
  const Result<Expiry> distant = Expiry::of(with_ttl("9999-12-31"));
  EXPECT_TRUE(!distant || format_timestamp(distant->time) > "2200");
  EXPECT_FALSE(Expiry::of(with_ttl("1s").with_annotation(kPropagationAnnotation, "orphan")));
  EXPECT_EQ(
      Expiry::of(with_ttl("1s").with_annotation(kPropagationAnnotation, "Orphan"))->propagation,
      "Orphan");
}

}  // namespace
}  // namespace keelson::policy::serve
