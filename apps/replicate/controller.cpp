#include "apps/replicate/controller.h"

#include "apps/replicate/intent.h"
#include "apps/replicate/reconcile.h"
#include "apps/replicate/sources.h"

namespace keelson::replicate {

CacheOptions namespace_cache() {
  return {.query = {.resource = resources::namespaces(), .metadata_only = true},
          .projection = [](const Object& ns) {
            return identity_of(ns).with({"metadata", "labels"}, ns.labels());
          }};
}

CacheOptions object_cache(const Resource& resource) {
  return {.query = {.resource = resource, .metadata_only = true},
          .projection = &project,
          .indexes = {source_index()}};
}

Controller controller(const Settings& settings) {
  const auto run = [](const Key& key, View& view, const Settings& kept) {
    return reconcile(key, view.remembered(), view, kept);
  };
  return {.name = settings.resource.qualified_name(),
          .resource = settings.resource,
          .reconcile = KeyReconciler(run, settings),
          .wanted = [](const Object& cached) { return cached.attachment<Traits>() != nullptr; },
          .triggers = {{settings.resource, {&targets_of_object, settings}},
                       {resources::namespaces(), {&targets_in_namespace, settings}}},
          .concurrency = 32};
}

}  // namespace keelson::replicate
