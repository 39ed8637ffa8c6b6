#pragma once

#include "keelson/async/threads.h"
#include "keelson/client/client.h"
#include "keelson/server/chain.h"

#include "apps/proxy/flow_control/configuration.h"

namespace keelson::proxy::flow_control {

// Publishes the cluster's FlowSchemas and priority levels as they change, until the task is
// dropped. The seats are the two limits in flight of `chain` together. While the objects may not be
// read, the configuration is off and those limits apply.
Task<> follow_configuration(Client client, ChainOptions chain, Published<Configuration> published);

}  // namespace keelson::proxy::flow_control
