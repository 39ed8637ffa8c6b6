#pragma once

#include <functional>
#include <memory>

#include "keelson/controller/runtime.h"

#include "apps/policy/engine/configuration.h"

namespace keelson::policy::serve {

// Watches Kyverno's ConfigMap, and no other. It calls `take` once that is known and whenever its
// data change. While there is no such ConfigMap, or no right to read it, the defaults hold. It ends
// only by being dropped, and the runtime, which records bad values as Events, must outlive it.
Task<> follow_configuration(Client client, Runtime* runtime, Key config_map,
                            std::function<void(std::shared_ptr<const Configuration>)> take);

}  // namespace keelson::policy::serve
