#pragma once

#include <memory>

#include "tests/simulation/scenario.h"

namespace keelson::simulation {

// The reasons of this scenario's own findings, one for each promise.
inline constexpr std::string_view kBoundTwice = "BoundTwice";
inline constexpr std::string_view kReleasedEarly = "ReleasedEarly";
inline constexpr std::string_view kDetachedInUse = "DetachedInUse";
inline constexpr std::string_view kAttachedTwice = "AttachedTwice";
inline constexpr std::string_view kUnprotected = "Unprotected";
inline constexpr std::string_view kDevicesFreedEarly = "DevicesFreedEarly";

// The binder, attaching and detaching, ephemeral volumes, protection and resource claims.
std::unique_ptr<Scenario> make_volumes(Users* users);

}  // namespace keelson::simulation
