#pragma once

#include <string_view>

namespace keelson::controller_manager {

inline constexpr std::string_view kTemplateHashLabel = "pod-template-hash";

inline constexpr std::string_view kRevisionAnnotation = "deployment.kubernetes.io/revision";
inline constexpr std::string_view kRevisionHistoryAnnotation =
    "deployment.kubernetes.io/revision-history";
inline constexpr std::string_view kDesiredReplicasAnnotation =
    "deployment.kubernetes.io/desired-replicas";
inline constexpr std::string_view kMaxReplicasAnnotation = "deployment.kubernetes.io/max-replicas";
inline constexpr std::string_view kRollbackAnnotation = "deprecated.deployment.rollback.to";

}  // namespace keelson::controller_manager
