#pragma once

#include <string_view>

// The paths in front of a Kubernetes API that say which clusters are meant. Any thread.
namespace keelson::proxy::fleet {

inline constexpr std::string_view kClustersPath = "/clusters/";
inline constexpr std::string_view kMergedPath = "/clusters/-";
inline constexpr std::string_view kKarmadaPath = "/apis/search.karmada.io/v1alpha1";
inline constexpr std::string_view kSearchPath = "/apis/search.karmada.io/v1alpha1/search/cache";

// A Chain::PrefixLength for /clusters/NAME and Karmada's two paths.
std::size_t prefix_length(std::string_view target);

}  // namespace keelson::proxy::fleet
