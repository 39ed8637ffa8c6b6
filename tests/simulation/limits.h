#pragma once

#include "apps/controller_manager/settings.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation::limits {

// The program lowered a quota's usage by more than has been released.
inline constexpr std::string_view kUndercount = "Undercount";
// It scaled down to a size that no whole set of metrics had recommended.
inline constexpr std::string_view kScaledBlind = "ScaledBlind";
// It scaled below the size that it found, before a stabilization window had passed since its start,
// or a policy's period since the process before had scaled.
inline constexpr std::string_view kScaledEarly = "ScaledEarly";

std::unique_ptr<Scenario> make_quotas(Users* users);
std::unique_ptr<Scenario> make_autoscalers(Users* users);

// Wires the controllers as the command does. `adapt` sees each after any planted bug has.
void wire_controllers(Process& process, const controller_manager::Settings& settings,
                      const std::function<void(Controller&)>& adapt = {});

}  // namespace keelson::simulation::limits
