#include "apps/endpoints/fields.h"

#include <vector>

namespace keelson::endpoints {

Value map_without_nulls(std::initializer_list<Member> members) {
  std::vector<Member> kept;
  kept.reserve(members.size());
  for (const Member& member : members) {
    if (!member.value.is_null()) kept.push_back(member);
  }
  return Value::map(std::move(kept));
}

Object with_collection(const Object& object, Value::Path path, const Value& collection) {
  const Value& present = object.at(path);
  if (collection.size() == 0) return present.size() == 0 ? object : object.without(path);
  return present == collection ? object : object.with(path, collection);
}

Value ready_condition(const Object& object) {
  for (const Value& condition : object.at({"status", "conditions"}).items()) {
    if (condition["type"].as_string() == "Ready") return condition;
  }
  return {};
}

std::string_view target_name(const Value& endpoint) {
  return endpoint["targetRef"]["name"].as_string();
}

bool have_same_target(const Value& left, const Value& right) {
  const Value& one = left["targetRef"];
  const Value& other = right["targetRef"];
  return one == other || one.without("resourceVersion") == other.without("resourceVersion");
}

}  // namespace keelson::endpoints
