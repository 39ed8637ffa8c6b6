#pragma once

#include "keelson/controller/view.h"

#include "apps/controller_manager/served/kinds.h"

// The garbage collector's decisions. The caches only say where to look: each delete, and each end
// of an owner's deletion, is confirmed by the API server first.
namespace keelson::controller_manager::garbage {

// For an object that is not being deleted. Deletes it if no owner keeps it, and otherwise drops its
// references to those that have gone.
Plan plan_collection(const Object& object, const View& view, const ServedKinds& kinds);

// For an owner with the finalizer "orphan". Takes its dependents' references away, and then that.
Plan plan_orphaning(const Object& owner, const View& view, const ServedKinds& kinds);

// For an owner with the finalizer "foregroundDeletion", which goes once no dependent blocks it.
Plan plan_foreground(const Object& owner, const View& view, const ServedKinds& kinds);

}  // namespace keelson::controller_manager::garbage
