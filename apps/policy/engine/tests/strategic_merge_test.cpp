#include "apps/policy/engine/mutate/strategic_merge.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/base/file.h"
#include "keelson/value/yaml.h"

namespace keelson::policy {
namespace {

bool is_list_of_named(const Value& value) {
  return value.is_array() && std::ranges::all_of(value.items(), [](const Value& item) {
           return item.contains("name");
         });
}

// Describes the difference in the notation of patch_cases.yaml.
Value changes_between(const Value& before, const Value& after) {
  if (is_list_of_named(before) && is_list_of_named(after)) {
    std::vector<Value> items;
    for (const Value& item : after.items()) {
      const auto old = std::ranges::find(before.items(), item["name"],
                                         [](const Value& each) { return each["name"]; });
      items.push_back(old == before.items().end()
                          ? item
                          : changes_between(*old, item).with("name", item["name"]));
    }
    return Value::array(items);
  }
  if (!before.is_map() || !after.is_map()) return after;
  Value changes = Value::map();
  for (const Value& side : {before, after}) {
    for (const Member& member : side.members()) {
      const std::string_view name = member.name();
      if (before.contains(name) == after.contains(name) && before[name] == after[name]) continue;
      changes = changes.with(name, changes_between(before[name], after[name]));
    }
  }
  return changes;
}

TEST(Patches, GiveWhatKyvernoGives) {
  const auto text = read_file("apps/policy/engine/tests/patch_cases.yaml");
  ASSERT_TRUE(text) << text.error().message();
  const auto file = parse_yaml(*text);
  ASSERT_TRUE(file) << file.error().message();
  ASSERT_GT((*file)["cases"].size(), 0U);
  for (const Value& each : (*file)["cases"].items()) {
    SCOPED_TRACE(each["name"].as_string());
    const Value& resource =
        (*file)["resources"][each.contains("resource") ? each["resource"].as_string() : "pod"];
    const Result<Value> patched = each.contains("json")
                                      ? patch_json6902(resource, each["json"])
                                      : patch_strategic_merge(resource, each["patch"]);
    if (patched) {
      EXPECT_EQ(changes_between(resource, *patched), each["changes"]);
    } else {
      EXPECT_TRUE(each.contains("error") &&
                  patched.error().message().contains(each["error"].as_string()))
          << patched.error().message();
    }
  }
}

TEST(Patches, RefuseToMultiplyWithoutBound) {
  std::vector<Value> containers;
  for (int index = 0; index < 2000; ++index) {
    const std::string name = std::string(100, 'c') + std::to_string(index);
    containers.push_back(
        Value::map({{"name", name}, {"env", Value::array({Value::map({{"name", name}})})}}));
  }
  const auto patched = patch_strategic_merge(
      Value().with({"spec", "containers"}, Value::array(containers)),
      *parse_yaml("spec: {containers: [{(name): '*', env: [{(name): '*', value: x}]}]}"));
  ASSERT_FALSE(patched);
  EXPECT_EQ(patched.error().message(), "the patch grows past its limit of 16 MiB");
}

}  // namespace
}  // namespace keelson::policy
