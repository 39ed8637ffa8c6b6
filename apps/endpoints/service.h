#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "keelson/controller/plan.h"
#include "keelson/controller/view.h"
#include "keelson/types/core_v1.h"

#include "apps/endpoints/pod.h"
#include "apps/endpoints/port.h"

namespace keelson::endpoints {

// Which hints a Service asks for.
enum class Routing : std::uint8_t { anywhere, same_zone, same_node, by_zone_capacity };

// The fields of a Service that the three controllers read.
CacheOptions service_cache();

bool has_selector(const Object& service);
// Whether its endpoints come from Pods.
bool selects_pods(const Object& service);

// A cached Service, with the Pods that it selects.
class Service {
 public:
  Service(Object cached, const View& view);

  const Object& object() const { return cached_; }
  const std::vector<Pod>& pods() const { return pods_; }
  // The primary one first; never empty.
  std::vector<Family> families() const;
  Routing routing() const;
  bool publishes_not_ready() const { return spec().publish_not_ready_addresses(); }
  bool has_ports() const { return !spec().ports().empty(); }
  // Those of its ports that `pod` has, with the Pod's numbers.
  Ports ports_of(const Pod& pod) const;
  // The Service's own labels, and the one that marks a headless Service.
  Value output_labels() const;

  // When the first of these Pods last changed its readiness, or empty.
  std::string_view earliest_change(const std::set<std::string_view>& pod_names) const;
  std::string_view creation_time() const;
  // `output` is "Endpoints" or "EndpointSlices".
  void warn_of_flawed_pods(std::string_view output, Plan& plan) const;

 private:
  types::core_v1::ServiceSpec spec() const { return types::core_v1::Service(cached_).spec(); }

  Object cached_;
  std::vector<Pod> pods_;
};

// Records on `output` when the change that it carries began, for kube-proxy's latency metric. An
// empty time removes the record.
Object with_trigger_time(const Object& output, std::string_view time);

}  // namespace keelson::endpoints
