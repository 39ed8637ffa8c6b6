#pragma once

#include <span>
#include <string_view>

#include "apps/policy/engine/pod_security/inspection.h"

namespace keelson::policy {

// One check of the Pod Security Standards, under the names that Kubernetes and Kyverno give it.
struct PodCheck {
  std::string_view id;
  // What an exclusion calls it.
  std::string_view control;
  std::string_view reason;
  void (*run)(PodInspection& pod);
  bool restricted = false;
};

// In the order of Kyverno's messages.
std::span<const PodCheck> pod_checks();

}  // namespace keelson::policy
