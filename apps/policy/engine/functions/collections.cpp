#include <algorithm>
#include <cmath>

#include "keelson/expr/strings.h"

#include "apps/policy/engine/functions/groups.h"

namespace keelson::policy::functions {
namespace {

Result<Value> label_match(const Call& call) {
  return Value(std::ranges::all_of(call.arguments[0].members(), [&call](const Member& label) {
    const Value* found = call.arguments[1].find(label.name());
    return found != nullptr && *found == label.value;
  }));
}

Result<Value> lookup(const Call& call) {
  const Value& collection = call.arguments[0];
  const Value& key = call.arguments[1];
  if (collection.is_map()) {
    if (!key.is_string()) return wrong_type(call, 2, "String");
    return collection[key.as_string()];
  }
  if (!key.is_number()) return wrong_type(call, 2, "Number");
  if (std::trunc(key.as_real()) != key.as_real()) {
    return refuse(call, "argument #2: expected an integer number but got: " +
                            expr::format_real(key.as_real()));
  }
  return collection[static_cast<std::size_t>(key.as_integer(-1))];
}

Result<Value> items(const Call& call) {
  std::vector<Value> pairs;
  const auto add = [&](const Value& key, const Value& value) {
    pairs.push_back(Value::map({{call.arguments[1], key}, {call.arguments[2], value}}));
  };
  for (const Member& member : call.arguments[0].members()) add(member.key, member.value);
  for (const Value& item : call.arguments[0].items()) add(pairs.size(), item);
  return Value::array(std::move(pairs));
}

Result<Value> object_from_lists(const Call& call) {
  std::vector<Member> members;
  for (const Value& key : call.arguments[0].items()) {
    if (key.is_null() || key.is_array() || key.is_map()) return wrong_type(call, 1, "StringArray");
    members.push_back({plain_text(key), call.arguments[1][members.size()]});
  }
  return Value::map(std::move(members));
}

}  // namespace

std::vector<Function> collection_functions() {
  return {
      {"label_match",
       {kObject, kObject},
       label_match,
       nullptr,
       kBoolean,
       "whether the second object has every label of the first"},
      {"lookup",
       {kObject | kArray, kString | kNumber},
       lookup,
       nullptr,
       kAny,
       "the value at a key or index, or null"},
      {"items",
       {kObject | kArray, kString, kString},
       items,
       nullptr,
       kArray,
       "an object for each entry, with its key and its value under the two names"},
      {"object_from_lists",
       {kArray, kArray},
       object_from_lists,
       nullptr,
       kObject,
       "pairs a list of keys with a list of values"},
  };
}

}  // namespace keelson::policy::functions
