#pragma once

#include <cstdint>
#include <string_view>

#include "keelson/controller/view.h"

// A StatefulSet's PersistentVolumeClaims. It never deletes one. Its retention policy is carried out
// by owner references, which the garbage collector follows.
namespace keelson::controller_manager {

CacheOptions claim_cache();

// Creates those claims of a Pod that are missing. Gives whether the Pod can be made now: all its
// claims exist, and none is on its way out with an earlier Pod of that name.
bool create_claims(const Object& set, std::string_view pod_name, const View& view, Plan& plan);

enum class ClaimEdits : std::uint8_t {
  // Only takes away references that would have a claim deleted against the policy.
  release,
  all,
};

// Gives the Pod's claims the owner that the retention policy asks for, or none. `is_scaled_away`
// says that the Pod's ordinal is no longer wanted.
void set_claim_owners(const Object& set, const Object& pod, bool is_scaled_away, ClaimEdits edits,
                      const View& view, Plan& plan);

}  // namespace keelson::controller_manager
