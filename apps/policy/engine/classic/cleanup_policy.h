#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/selector.h"

#include "apps/policy/engine/policy.h"

// CleanupPolicy and ClusterCleanupPolicy. Like a DeletingPolicy, each has one rule of the type
// `remove`. Any thread.
namespace keelson::policy {

inline bool is_cleanup_kind(std::string_view kind) {
  return kind == "CleanupPolicy" || kind == "ClusterCleanupPolicy";
}

Result<std::shared_ptr<const Policy>> compile_cleanup_policy(const Value& document);

// A kind that a policy's `match` names, with one of the names that go with it. A plain value.
struct CleanupTarget {
  Interest kind;
  // Empty for any.
  std::string name;
};
std::vector<CleanupTarget> cleanup_targets(const Policy& policy);

// A selector that every object meets which the policy matches. It may select more.
LabelSelector cleanup_selector(const Policy& policy);

}  // namespace keelson::policy
