#pragma once

#include <optional>
#include <string_view>

#include "keelson/api/object.h"

#include "apps/endpoints/address.h"

namespace keelson::endpoints {

// A cached Pod: the little that endpoints are made from.
class Pod {
 public:
  // A Pod that has no address or has finished loses its labels, so that no Service selects it.
  static Object project(const Object& pod);
  // `cached` comes from project().
  explicit Pod(Object cached) : cached_(std::move(cached)) {}

  std::string_view name() const { return cached_.name(); }
  // Canonical, or empty when it has no usable one.
  std::string_view address(Family family) const { return cached_[family_name(family)].as_string(); }
  // Why one of its addresses cannot be used, or empty.
  std::string_view flaw() const { return cached_["flaw"].as_string(); }
  // A string, or null.
  const Value& node() const { return cached_["node"]; }
  bool is_ready() const { return cached_["ready"].as_bool(); }
  // When is_ready() last changed, in RFC 3339 and UTC, or empty.
  std::string_view ready_since() const { return cached_["since"].as_string(); }
  bool is_terminating() const { return cached_.is_deleting(); }
  // Its hostname if its subdomain is that Service, else null.
  Value hostname_in(std::string_view service) const;
  std::optional<std::int64_t> named_port(std::string_view name, std::string_view protocol) const;
  // An endpoint's targetRef.
  Value reference() const;

 private:
  Object cached_;
};

}  // namespace keelson::endpoints
