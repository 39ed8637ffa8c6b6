#pragma once

#include <string>
#include <string_view>

#include "keelson/api/object.h"
#include "keelson/base/time.h"

namespace keelson::policy::serve {

inline constexpr std::string_view kTtlLabel = "cleanup.kyverno.io/ttl";
inline constexpr std::string_view kPropagationAnnotation = "cleanup.kyverno.io/propagation-policy";

// When and how an object with the TTL label is to be deleted. A plain value.
struct Expiry {
  // The label is a duration since the object's creation, such as "90m" or "2d", or a time in UTC,
  // such as "2030-01-31" or "2030-01-31T153000Z".
  static Result<Expiry> of(const Object& object);

  Timestamp time;
  // Empty leaves it to the kind.
  std::string propagation;
};

}  // namespace keelson::policy::serve
