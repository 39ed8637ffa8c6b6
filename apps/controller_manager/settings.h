#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "apps/controller_manager/identity/settings.h"
#include "apps/controller_manager/limits/settings.h"
#include "apps/controller_manager/nodes/settings.h"
#include "apps/controller_manager/served/kinds.h"
#include "apps/controller_manager/volumes/settings.h"
#include "apps/endpoints/settings.h"

namespace keelson::controller_manager {

// What kube-controller-manager's flags say to the controllers. A plain value.
struct Settings {
  // The words of --controllers. Empty means "*".
  std::vector<std::string> controllers;
  bool use_service_account_credentials = false;
  // The limit of each controller's requests. Zero is none.
  double kube_api_qps = 0;
  std::int64_t kube_api_burst = 30;
  // By the name of a flag, such as "concurrent-job-syncs". A missing one has its default.
  std::map<std::string, std::int64_t, std::less<>> workers;

  // In PEM: what --root-ca-file holds, or else the kubeconfig's certificate authority.
  std::string root_ca;
  // Zero or less keeps every finished Pod.
  std::int64_t terminated_pod_gc_threshold = 12'500;
  bool enable_garbage_collector = true;
  // Its own `controllers` and `edit_verb` are not read.
  endpoints::Settings endpoints;
  NodeSettings nodes;
  VolumeSettings volumes;
  IdentitySettings identity;
  LimitSettings limits;
  // No flag sets this: a KindsFollower does.
  Published<ServedKinds> kinds{ServedKinds()};
};

}  // namespace keelson::controller_manager
