#pragma once

#include "keelson/controller/controller.h"

#include "apps/controller_manager/served/kinds.h"

namespace keelson::controller_manager {

inline constexpr std::string_view kNamespaceController = "namespace";

// Empties a terminating namespace, its Pods first, and then takes the finalizer "kubernetes" off
// it. Make it again whenever `kinds` changes.
Controller namespace_controller(const Published<ServedKinds>& kinds);

}  // namespace keelson::controller_manager
