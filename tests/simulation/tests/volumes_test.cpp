#include "tests/simulation/volumes.h"

#include <gtest/gtest.h>

#include "keelson/types/core_v1.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "tests/simulation/tests/planted.h"
#include "tests/simulation/tests/seeds.h"

namespace keelson::simulation::volumes {
namespace {

// The same writes, with none of the checks that come first.
Plan unchecked(const Plan& plan) {
  Plan writes;
  for (const Write& write : plan.writes()) {
    if (write.verb == Write::Verb::create) writes.create(write.object);
    if (write.verb == Write::Verb::remove) writes.remove(write.object);
    if (write.verb == Write::Verb::replace) {
      writes.replace(write.object, Object(apply_merge_patch(write.object.value(), write.patch)),
                     write.subresource);
    }
    if (write.patch_type)
      writes.patch(write.object, write.patch, {.type = *write.patch_type, .subresource = "status"});
  }
  return plan.writes().empty() ? plan : writes;
}

RunOptions believing_caches(std::string name) {
  const auto of_object = [](const Object& object, View& view, const ObjectReconciler& sound) {
    return unchecked(sound(object, view).value());
  };
  const auto of_key = [](const Key& key, View& view, const KeyReconciler& sound) {
    return unchecked(sound(key, view).value());
  };
  return {.scenario = make_volumes, .tamper = [=](Controller& controller) {
            if (controller.name != name) return;
            if (const auto* sound = std::get_if<KeyReconciler>(&controller.reconcile)) {
              controller.reconcile = KeyReconciler(of_key, *sound);
            } else {
              controller.reconcile =
                  ObjectReconciler(of_object, std::get<ObjectReconciler>(controller.reconcile));
            }
          }};
}

void drop_version(http::Request& request, std::string_view method, std::string_view path) {
  if (request.method != method || !request.target.contains(path)) return;
  request.body = to_json(parse_json(request.body)->without({"metadata", "resourceVersion"}));
}

void bind_unguarded(http::Request& request) { drop_version(request, "PUT", "/persistentvolumes/"); }
void unlist_unguarded(http::Request& request) { drop_version(request, "PATCH", "/nodes/"); }

INSTANTIATE_TEST_SUITE_P(Volumes, Simulation, ::testing::Values(Program{"volumes", make_volumes}),
                         ::testing::PrintToStringParamName());

INSTANTIATE_TEST_SUITE_P(
    Volumes, PlantedBug,
    ::testing::Values(
        Planted{"BoundUnguarded", tapped(make_volumes, {bind_unguarded}), kBoundTwice},
        Planted{"ReleasedByACache", believing_caches("persistentvolume-binder-volumes"),
                kReleasedEarly},
        Planted{"UnlistedUnguarded", tapped(make_volumes, {unlist_unguarded}), kDetachedInUse},
        Planted{"DetachedByACache", believing_caches("attachdetach"), kDetachedInUse},
        Planted{"AttachedByACache", believing_caches("attachdetach"), kAttachedTwice},
        Planted{"UnprotectedByACache", believing_caches("pvc-protection"), kUnprotected},
        Planted{"DevicesFreedByACache", believing_caches("resourceclaim"), kDevicesFreedEarly}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace keelson::simulation::volumes
