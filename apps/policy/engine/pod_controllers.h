#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace keelson::policy {

// A kind that makes Pods from a template, to which autogen extends the rules for Pods.
struct PodController {
  std::string_view kind;
  // Where its Pod template is.
  std::string_view path = "spec.template";
};

inline constexpr std::array<PodController, 7> kPodControllers = {{
    {"CronJob", "spec.jobTemplate.spec.template"},
    {"DaemonSet"},
    {"Deployment"},
    {"Job"},
    {"ReplicaSet"},
    {"ReplicationController"},
    {"StatefulSet"},
}};

inline const PodController* find_pod_controller(std::string_view kind) {
  const auto* found = std::ranges::find(kPodControllers, kind, &PodController::kind);
  return found == kPodControllers.end() ? nullptr : found;
}

}  // namespace keelson::policy
