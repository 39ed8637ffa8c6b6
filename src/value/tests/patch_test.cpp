#include "keelson/value/patch.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "keelson/base/file.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "src/value/tests/random_value.h"

namespace keelson {
namespace {

// The patched document as JSON, or the error's reason and message.
std::string patched(std::string_view document, std::string_view patch,
                    const JsonPatchOptions& options = {}) {
  const auto result =
      apply_json_patch(parse_yaml(document).value(), parse_yaml(patch).value(), options);
  return result ? to_json(*result)
                : fmt::format("{}: {}", result.error().reason(), result.error().message());
}

TEST(JsonPatch, PassesThePublicCases) {
  const char* folder = std::getenv("KEELSON_CONFORMANCE");
  if (folder == nullptr) GTEST_SKIP() << "KEELSON_CONFORMANCE does not name the public test data";
  int count = 0;
  for (const char* file : {"tests.json", "spec_tests.json"}) {
    const Value cases =
        parse_json(read_file(fmt::format("{}/json-patch/{}", folder, file)).value()).value();
    for (const Value& each : cases.items()) {
      if (each["disabled"].as_bool()) continue;
      ++count;
      const auto result = apply_json_patch(each["doc"], each["patch"]);
      ASSERT_EQ(result.has_value(), !each.contains("error")) << each;
      if (result) EXPECT_EQ(*result, each["expected"]) << each;
    }
  }
  EXPECT_EQ(count, 108);
}

TEST(JsonPatch, ErrorsNameTheOperationAndNeverAValue) {
  EXPECT_EQ(patched("a: hunter2", "[{op: test, path: /a, value: other}]"),
            R"(TestFailed: patch operation 1 ("test" at "/a"): the value is not the expected one)");
  EXPECT_EQ(patched("a: 1", "[{op: remove, path: /a}, {op: remove, path: /a}]"),
            R"(Missing: patch operation 2 ("remove" at "/a"): the path does not exist)");
  EXPECT_TRUE(patched("a: {}", "[{op: move, from: /a, path: /a/b}]").contains("into itself"));
}

TEST(JsonPatch, OptionsRelaxTheRules) {
  const JsonPatchOptions relaxed{.create_parents = true,
                                 .ignore_missing_remove = true,
                                 .negative_indices = true,
                                 .missing_tests_as_null = true};
  for (const auto& [patch, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"[{op: add, path: /b/c/-, value: 3}]", R"({"a":[1,2],"b":{"c":[3]}})"},
           {"[{op: add, path: /b/1/c, value: 3}]", R"({"a":[1,2],"b":[null,{"c":3}]})"},
           {"[{op: add, path: /a/-1, value: 3}]", R"({"a":[1,2,3]})"},
           {"[{op: remove, path: /a/-2}]", R"({"a":[2]})"},
           {"[{op: remove, path: /b/c}, {op: remove, path: /a/2}]", R"({"a":[1,2]})"},
           {"[{op: test, path: /b, value: null}]", R"({"a":[1,2]})"}}) {
    EXPECT_EQ(patched("a: [1, 2]", patch, relaxed), expected);
    EXPECT_TRUE(patched("a: [1, 2]", patch).starts_with("Missing")) << patch;
  }
}

TEST(JsonPatch, LimitsGrowthAndDepth) {
  std::string doubling;
  for (int step = 0; step < 60; ++step) doubling += "- {op: copy, from: '', path: /-}\n";
  EXPECT_TRUE(patched("[1]", doubling).contains("grows the document"));
  EXPECT_TRUE(
      patched("{}", "[{op: add, path: /a/9000000000000000000, value: 1}]", {.create_parents = true})
          .contains("grows the document"));
  std::string deep;
  for (std::size_t level = 0; level <= kMaxDepth; ++level) deep += "/a";
  EXPECT_TRUE(patched("{}", "[{op: add, value: 1, path: " + deep + "}]", {.create_parents = true})
                  .contains("levels deep"));
}

TEST(JsonPatch, ADiffTurnsOneValueIntoTheOther) {
  RandomValues random(2 + GTEST_FLAG_GET(random_seed));
  for (int round = 0; round < 3000; ++round) {
    const Value from = random.value(4);
    const Value to = random.edited(from);
    const Value patch = diff_json_patch(from, to);
    ASSERT_EQ(apply_json_patch(from, patch).value(), to) << from << patch;
    ASSERT_EQ(patch.size() == 0, from == to);
  }
  EXPECT_EQ(to_json(diff_json_patch(Value::array({1, 2, 3}), Value::array({0, 1, 2, 3}))),
            R"([{"op":"add","path":"/0","value":0}])");
}

TEST(MergePatch, RemovesNullsAndReplacesLists) {
  EXPECT_EQ(apply_merge_patch(*parse_yaml("{a: {b: 1, c: 2}, d: [1], e: 1, f: null}"),
                              *parse_yaml("{a: {b: null}, d: [null], e: {g: null}}")),
            *parse_yaml("{a: {c: 2}, d: [null], e: {}, f: null}"));
}

TEST(MergePatch, ADiffTurnsOneValueIntoTheOther) {
  RandomValues random(3 + GTEST_FLAG_GET(random_seed));
  for (int round = 0; round < 3000; ++round) {
    const Value from = random.map(4, false);
    const Value to = random.edited(from, false);
    const Value patch = diff_merge_patch(from, to);
    ASSERT_EQ(apply_merge_patch(from, patch), to) << from << patch;
    ASSERT_EQ(patch == Value::map(), from == to);
  }
}

TEST(JsonPointer, EscapesAndFinds) {
  std::string pointer;
  append_pointer_token(pointer, "a/~b");
  EXPECT_EQ(pointer, "/a~1~0b");
  const Value document = Value::map({{"a/~b", Value::array({7})}});
  EXPECT_EQ(*find_pointer(document, pointer + "/0"), Value(7));
  for (const char* nowhere : {"a", "/~", "/~2", "/a~1~0b/1", "/a~1~0b/00", "/a~1~0b/0/c"}) {
    EXPECT_EQ(find_pointer(document, nowhere), nullptr) << nowhere;
  }
}

}  // namespace
}  // namespace keelson
