#include "keelson/value/value.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "keelson/value/json.h"
#include "keelson/value/persistent_map.h"

namespace keelson {

TEST(Value, AChangeLeavesTheOriginalAndSharesTheRest) {
  const Value before = parse_json(R"({"a":{"b":1},"c":[1,2]})").value();
  const Value after = before.with({"a", "d", "e"}, "x").without({"a", "b"});
  EXPECT_EQ(to_json(before), R"({"a":{"b":1},"c":[1,2]})");
  EXPECT_EQ(to_json(after), R"({"a":{"d":{"e":"x"}},"c":[1,2]})");
  EXPECT_TRUE(after["c"].shares_node_with(before["c"]));
  EXPECT_TRUE(before.without({"a", "missing"}).shares_node_with(before));
  EXPECT_TRUE(before.at({"c", "nowhere"}).is_null());
}

TEST(Value, NumbersCompareExactly) {
  EXPECT_EQ(Value(1), Value(1.0));
  EXPECT_NE(Value(0), Value(0.5));
  EXPECT_NE(Value(INT64_MAX), Value(0x1p63));
  EXPECT_NE(Value(1), Value(true));
}

TEST(Value, RandomEditsAgreeWithAModel) {
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  std::map<std::string, int> model;
  Value value = Value::map();
  for (int step = 0; step < 3000; ++step) {
    const std::string key = std::string(random() % 20, 'k') + std::to_string(random() % 4);
    if (random() % 3 == 0) {
      model.erase(key);
      value = value.without(key);
    } else {
      model[key] = step;
      value = value.with(key, step);
    }
    ASSERT_EQ(value.size(), model.size());
    ASSERT_EQ(value.contains(key), model.contains(key));
  }
  for (const auto& [key, number] : model) EXPECT_EQ(value[key], Value(number));
  EXPECT_EQ(parse_json(to_pretty_json(value)).value(), value);
}

TEST(Json, PrintsAsGoDoes) {
  const std::string text =
      "[9223372036854775807,0.1,1e+21,100000000000000000000,1e-7,0.000001,-12345678901234567000]";
  EXPECT_EQ(to_json(parse_json("[9223372036854775807,0.1,1e21,1e20,1e-7,1e-6,"
                               "-1.2345678901234567e19]")
                        .value()),
            text);
  EXPECT_EQ(to_json(parse_json(text).value()), text);
  const std::string beside_text = R"(["\"100000000000000000000",100000000000000000000])";
  EXPECT_EQ(to_json(parse_json(beside_text).value()), beside_text);
  EXPECT_EQ(to_json(parse_json("\xEF\xBB\xBF{\"b\":1,\"a\":2,\"b\":3}").value()),
            R"({"a":2,"b":3})");
}

TEST(Json, RefusesJunkAndDepth) {
  for (const char* bad : {"", "{", "[1,]", "{} x", "\"\xFF\"", "01"}) {
    EXPECT_FALSE(parse_json(bad)) << bad;
  }
  const auto nested = [](std::size_t depth) {
    return parse_json(std::string(depth, '[') + "1" + std::string(depth, ']'));
  };
  EXPECT_TRUE(nested(kMaxDepth));
  EXPECT_TRUE(nested(kMaxDepth + 1).error().message().contains("512"));
  EXPECT_FALSE(nested(1'000'000));
}

TEST(PersistentMap, EveryOldVersionStillAgreesWithItsModel) {
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  std::vector<std::pair<PersistentMap<int, int>, std::map<int, int>>> versions;
  auto map = PersistentMap<int, int>::from_sorted({{1, 1}, {2, 2}, {5, 5}});
  std::map<int, int> model{{1, 1}, {2, 2}, {5, 5}};
  for (int step = 0; step < 5000; ++step) {
    const int key = static_cast<int>(random() % 300);
    if (random() % 5 < 2) {
      map = map.without(key);
      model.erase(key);
    } else {
      map = map.with(key, step);
      model[key] = step;
    }
    if (step % 100 == 0) versions.emplace_back(map, model);
  }
  for (const auto& [old, expected] : versions) {
    const int least = static_cast<int>(random() % 300);
    using Pairs = std::vector<std::pair<int, int>>;
    Pairs seen;
    for (auto at = old.lower_bound(least); at != old.end(); ++at) {
      seen.emplace_back(at->key, *old.find(at->key));
    }
    EXPECT_EQ(seen, Pairs(expected.lower_bound(least), expected.end()));
    EXPECT_EQ(old.rank(least), expected.size() - seen.size());
    if (!seen.empty()) EXPECT_EQ(old.nth(old.rank(least)).key, seen.front().first);
  }
}

}  // namespace keelson
