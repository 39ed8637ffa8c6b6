#pragma once

#include <optional>
#include <string_view>

#include "keelson/api/quantity.h"
#include "keelson/cache/field_mask.h"

// How much of a resource, such as "cpu", a Pod takes up, as the scheduler counts it. That is the
// most that its containers need at one time, or the Pod's own amount where it has one, and its
// overhead. Each function gives nothing when the Pod does not name the resource.
namespace keelson::controller_manager::limits {

// By its spec alone.
std::optional<Quantity> specified_request(const Object& pod, std::string_view resource);
FieldMask specified_request_fields();

// While a resize is under way, these count the larger of the old amount and the new.
std::optional<Quantity> effective_request(const Object& pod, std::string_view resource);
std::optional<Quantity> effective_limit(const Object& pod, std::string_view resource);
// Whether those two give the same for both Pods. It is far cheaper than they are.
bool have_same_resources(const Object& pod, const Object& other);
FieldMask effective_resource_fields();

}  // namespace keelson::controller_manager::limits
