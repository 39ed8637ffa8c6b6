#pragma once

#include "tests/simulation/scenario.h"

namespace keelson::simulation {

// Certificate requests, token Secrets, bootstrap tokens and aggregated roles.
std::unique_ptr<Scenario> make_identity(Users* users);

}  // namespace keelson::simulation
