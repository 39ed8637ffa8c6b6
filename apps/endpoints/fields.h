#pragma once

#include <initializer_list>
#include <string_view>

#include "keelson/api/object.h"

// Reading and writing fields as the API server does, to which null, empty and absent are the same.
namespace keelson::endpoints {

// A map of the members that are not null.
Value map_without_nulls(std::initializer_list<Member> members);

// Sets a map or an array, or removes it when it is empty, unless the object has it so already.
Object with_collection(const Object& object, Value::Path path, const Value& collection);

// The Ready condition of a Pod or a Node, or null.
Value ready_condition(const Object& object);

// The name of the Pod behind an address or an endpoint.
std::string_view target_name(const Value& endpoint);

// Whether two addresses or endpoints refer to the same Pod. The reference's resourceVersion, which
// old Kubernetes releases wrote, is ignored.
bool have_same_target(const Value& left, const Value& right);

}  // namespace keelson::endpoints
