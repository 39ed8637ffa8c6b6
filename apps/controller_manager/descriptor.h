#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "keelson/controller/controller.h"

#include "apps/controller_manager/settings.h"
#include "apps/endpoints/controller_names.h"

namespace keelson::controller_manager {

using Made = Result<std::vector<Controller>>;

// One of kube-controller-manager's controllers, under the names that it has there.
struct Descriptor {
  endpoints::ControllerName name;
  // In kube-system. Its stock role is bound to it. Empty for the kubeconfig's own user.
  std::string_view service_account;
  std::string_view event_source;
  // Its label in the metrics `workqueue_*`.
  std::string_view workqueue;
  // Without a flag, the Controller's own `concurrency` holds.
  std::string_view workers_flag;
  std::int64_t workers = 0;
  // It makes none where the flags leave it nothing to do, as for a signer without a key.
  Made (*make)(const Settings&) = nullptr;
  // What it gets of --kube-api-qps and --kube-api-burst, where that is more.
  int times_qps = 1;
  int times_burst = 1;
  // It reads Settings::kinds, and is made again when that changes.
  bool follows_discovery = false;
  // Otherwise only its name in --controllers turns it on, and "*" does not.
  bool is_on_by_default = true;
  // The original's, since tools such as Argo CD are told to ignore the fields of that manager.
  std::string_view field_manager = "kube-controller-manager";
};

// Calls `Make` with those fields of the settings. It gives one Controller, or a vector of them.
template <auto Make, auto... Fields>
Made from([[maybe_unused]] const Settings& settings) {
  return std::vector<Controller>{Make(settings.*Fields...)};
}

std::vector<Descriptor> node_descriptors();
std::vector<Descriptor> volume_descriptors();
std::vector<Descriptor> identity_descriptors();
std::vector<Descriptor> limit_descriptors();

}  // namespace keelson::controller_manager
