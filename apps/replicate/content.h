#pragma once

#include <cstdint>
#include <string_view>

#include "keelson/api/object.h"

#include "apps/replicate/merge.h"

// All that differs between kinds. An object's content is one map: the keys of a Secret or a
// ConfigMap, and the top-level fields of anything else.
namespace keelson::replicate {

enum class Mode : std::uint8_t { push, pull };

// A Secret or a ConfigMap.
bool has_keys(const Object& object);
bool is_token(const Object& object);
// Whether it is the ServiceAccount "default". The cluster makes one in every namespace, and Pods'
// tokens depend on its UID, so it is never deleted.
bool is_default_account(const Object& object);

// The content that replicas of this source get.
Value content_of(const Object& source, Mode mode);
// What a target holds, leaving out the placeholders that `wanted` would fill.
Value content_held(const Object& target, const Value& wanted = {});
// Keys that a typed Secret must have get placeholders, and a binding keeps its roleRef.
Object with_content(const Object& target, const Value& content);

// The fields that kubernetes-replicator copies for a kind without keys.
Names fields_of_peer(const Object& target, Mode mode);

// The type for a Secret's replica: the source's, or Opaque when `content` lacks a key that this
// type requires. Null for other kinds.
Value type_of_replica(const Object& source, const Value& content);
// "type", "roleRef" or "data" when the API server would refuse the change, and otherwise empty.
std::string_view unchangeable_difference(const Object& current, const Object& desired);

}  // namespace keelson::replicate
