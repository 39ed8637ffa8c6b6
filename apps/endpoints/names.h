#pragma once

#include <string_view>

#include "keelson/api/resource.h"

// The names that kube-controller-manager uses. Taking over its objects depends on each of them.
namespace keelson::endpoints {

inline constexpr std::string_view kHeadlessLabel = "service.kubernetes.io/headless";
inline constexpr std::string_view kServiceNameLabel = "kubernetes.io/service-name";
inline constexpr std::string_view kSkipMirrorLabel = "endpointslice.kubernetes.io/skip-mirror";

inline constexpr std::string_view kEndpointsManagerLabel = "endpoints.kubernetes.io/managed-by";
inline constexpr std::string_view kEndpointsManager = "endpoint-controller";
inline constexpr std::string_view kSliceManagerLabel = "endpointslice.kubernetes.io/managed-by";
inline constexpr std::string_view kSliceManager = "endpointslice-controller.k8s.io";
inline constexpr std::string_view kMirrorManager = "endpointslicemirroring-controller.k8s.io";

inline constexpr std::string_view kTriggerTimeAnnotation =
    "endpoints.kubernetes.io/last-change-trigger-time";
inline constexpr std::string_view kOverCapacityAnnotation = "endpoints.kubernetes.io/over-capacity";
inline constexpr std::string_view kLeaderAnnotation = "control-plane.alpha.kubernetes.io/leader";

inline const Resource& endpoints_resource() {
  static const Resource kResource{"", "v1", "endpoints", "Endpoints"};
  return kResource;
}

inline const Resource& slices_resource() {
  static const Resource kResource{"discovery.k8s.io", "v1", "endpointslices", "EndpointSlice"};
  return kResource;
}

}  // namespace keelson::endpoints
