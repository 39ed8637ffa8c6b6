#pragma once

#include <memory>

#include "keelson/async/threads.h"
#include "keelson/server/chain.h"

#include "apps/proxy/flow_control/configuration.h"

namespace keelson::proxy::flow_control {

// API Priority and Fairness for the chain of one of `threads` serving threads.
std::shared_ptr<FlowControl> make_filter(Published<Configuration> configuration,
                                         std::size_t threads);

}  // namespace keelson::proxy::flow_control
