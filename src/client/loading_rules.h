#pragma once

#include <string>
#include <string_view>

#include "keelson/client/config.h"

namespace keelson::detail {

// The places in which to look for a cluster's configuration, as the process's environment names
// them. A plain value.
struct LoadingRules {
  static LoadingRules of_this_process();

  // As the functions of ClusterConfig.
  Result<ClusterConfig> load(const std::string& path, std::string_view context) const;
  Result<ClusterConfig> load_as_kubectl(const std::string& path, std::string_view context) const;

  // Paths separated by colons.
  std::string kubeconfigs;
  std::string home;
  std::string service_host;
  std::string service_port;
  std::string service_account = "/var/run/secrets/kubernetes.io/serviceaccount";
};

}  // namespace keelson::detail
