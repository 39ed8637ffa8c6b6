#pragma once

#include "apps/proxy/authorization/node_graph.h"

namespace keelson::proxy::authorization {

// Whether the Node authorizer of kube-apiserver 1.34 allows the request, whatever its feature
// gates are. What depends on a gate is left to the server. Any thread.
bool node_authorizer_allows(const NodeGraph& graph, const UserInfo& user, const Attributes& asked);

}  // namespace keelson::proxy::authorization
