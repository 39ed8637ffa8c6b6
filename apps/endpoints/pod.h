#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/cache/cache.h"
#include "keelson/types/core_v1.h"

#include "apps/endpoints/address.h"

namespace keelson::endpoints {

// The fields that Pod reads, of the Pods that can be endpoints.
CacheOptions pod_cache();

// A cached Pod, as endpoints are made from it.
class Pod {
 public:
  // It has an address and has not finished. A cache that is shared holds other Pods too.
  static bool can_be_endpoint(const Object& cached);
  explicit Pod(Object cached);

  std::string_view name() const { return cached_.name(); }
  // Canonical, or empty when it has no usable one.
  std::string_view address(Family family) const { return family == Family::ipv4 ? ipv4_ : ipv6_; }
  // Why one of its addresses cannot be used, or empty.
  std::string_view flaw() const { return flaw_; }
  // A string, or null.
  const Value& node() const { return spec_.value()["nodeName"]; }
  bool is_ready() const { return readiness_["status"].as_string() == "True"; }
  // When is_ready() last changed, in RFC 3339 and UTC, or empty.
  std::string_view ready_since() const { return readiness_["lastTransitionTime"].as_string(); }
  bool is_terminating() const { return cached_.is_deleting(); }
  // Its hostname if its subdomain is that Service, else null.
  Value hostname_in(std::string_view service) const;
  std::optional<std::int64_t> named_port(std::string_view name, std::string_view protocol) const;
  // An endpoint's targetRef.
  Value reference() const;

 private:
  Object cached_;
  types::core_v1::PodSpec spec_;
  Value readiness_;
  std::string ipv4_;
  std::string ipv6_;
  std::string flaw_;
};

}  // namespace keelson::endpoints
