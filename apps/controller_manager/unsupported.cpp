#include "apps/controller_manager/unsupported.h"

#include <array>

namespace keelson::controller_manager {
namespace {

// They have moved to cloud-controller-manager. The original takes their names, and runs none.
constexpr auto kOfCloudProviders = std::to_array<endpoints::ControllerName>({
    {"cloud-node-lifecycle-controller", "cloud-node-lifecycle"},
    {"node-route-controller", "route"},
    {"service-lb-controller", "service"},
});

// Each is off by default, or behind a feature gate that is.
constexpr auto kOptional = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"device-taint-eviction-controller", ""},
    {"kube-apiserver-serving-clustertrustbundle-publisher-controller", ""},
    {"podcertificaterequest-cleaner-controller", ""},
    {"selinux-warning-controller", ""},
    {"storage-version-migrator-controller", ""},
    {"storageversion-garbage-collector-controller", "storage-version-gc"},
});

}  // namespace

std::vector<endpoints::ControllerName> unsupported_controllers() {
  std::vector<endpoints::ControllerName> names(kOfCloudProviders.begin(), kOfCloudProviders.end());
  for (const auto& [name, short_name] : kOptional) names.push_back({name, short_name});
  return names;
}

Result<> refuse_unsupported(const std::vector<std::string>& words) {
  for (const auto& [name, short_name] : kOptional) {
    if (endpoints::is_enabled(words, {name, short_name}, false))
      return fail("--controllers: {} is not supported", name);
  }
  return {};
}

}  // namespace keelson::controller_manager
