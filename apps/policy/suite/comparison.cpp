#include "apps/policy/suite/comparison.h"

#include <algorithm>
#include <vector>

#include "keelson/value/json.h"

#include "apps/policy/engine/generated.h"
#include "apps/policy/offline/files.h"

namespace keelson::policy {
namespace {

Value without_empty_parts(const Value& value) {
  std::vector<Value> items;
  for (const Value& item : value.items()) {
    if (Value kept = without_empty_parts(item); !kept.is_null()) items.push_back(std::move(kept));
  }
  std::vector<Member> members;
  for (const Member& member : value.members()) {
    Value kept = without_empty_parts(member.value);
    if (!kept.is_null()) members.push_back({member.key, std::move(kept)});
  }
  if (!items.empty()) return Value::take_array(items);
  if (!members.empty()) return Value::take_map(members);
  return value.is_array() || value.is_map() ? Value() : value;
}

Value comparable(const Value& object) {
  std::vector<Member> labels = {{kManagedByLabel, "kyverno"}};
  for (const Member& label : object.at({"metadata", "labels"}).members()) {
    if (!label.name().starts_with(kGenerateLabelPrefix)) labels.push_back(label);
  }
  return without_empty_parts(object.with({"metadata", "labels"}, Value::take_map(labels)));
}

void add_differences(const Value& expected, const Value& actual, const std::string& path,
                     std::string& text) {
  if (expected == actual) return;
  if (expected.is_array() && actual.is_array()) {
    for (std::size_t i = 0; i < std::max(expected.size(), actual.size()); ++i) {
      add_differences(expected[i], actual[i], fmt::format("{}[{}]", path, i), text);
    }
  } else if (expected.is_map() && actual.is_map()) {
    const auto below = [&](const Member& member) {
      add_differences(expected[member.name()], actual[member.name()],
                      fmt::format("{}{}{}", path, path.empty() ? "" : ".", member.name()), text);
    };
    std::ranges::for_each(expected.members(), below);
    for (const Member& member : actual.members()) {
      if (!expected.contains(member.name())) below(member);
    }
  } else {
    if (!expected.is_null()) text += fmt::format("- {}: {}\n", path, to_json(expected));
    if (!actual.is_null()) text += fmt::format("+ {}: {}\n", path, to_json(actual));
  }
}

}  // namespace

Value without_stray_namespace(const Value& object) {
  return is_cluster_scoped(object) ? object.without({"metadata", "namespace"}) : object;
}

std::string describe_difference(const Value& expected, const Value& actual) {
  std::string text;
  add_differences(comparable(expected), comparable(actual), "", text);
  return text;
}

}  // namespace keelson::policy
