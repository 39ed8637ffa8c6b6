#pragma once

#include <string>
#include <string_view>

#include "keelson/client/config.h"

namespace keelson::detail {

// What a process's environment says about where its cluster is. A plain value.
struct Surroundings {
  static Surroundings of_this_process();

  // As ClusterConfig::load().
  Result<ClusterConfig> load(const std::string& path, std::string_view context) const;

  // Paths separated by colons.
  std::string kubeconfigs;
  std::string home;
  std::string service_host;
  std::string service_port;
  std::string service_account = "/var/run/secrets/kubernetes.io/serviceaccount";
};

}  // namespace keelson::detail
