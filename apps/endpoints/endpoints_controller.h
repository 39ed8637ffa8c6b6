#pragma once

#include "keelson/controller/controller.h"

#include "apps/endpoints/edit_verb.h"

namespace keelson::endpoints {

// Keeps the Endpoints of the Service with this key, and deletes those it made once that is gone.
Result<Plan> reconcile_endpoints(const Key& key, View& view, EditVerb verb);

// Endpoints whose Service it has never seen are deleted only if they were created before `started`.
Controller endpoints_controller(Timestamp started, EditVerb verb);

}  // namespace keelson::endpoints
