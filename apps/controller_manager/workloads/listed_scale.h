#pragma once

#include "keelson/client/client.h"

namespace keelson::controller_manager {

// What the scale subresource would say, worked out from the object itself. It is null if there is
// no such object. A dry run needs it, since kube-controller-manager's own user may list everything
// but may get no scale.
Task<Result<Value>> scale_from_lists(Client client, Resource resource, Key key);

}  // namespace keelson::controller_manager
