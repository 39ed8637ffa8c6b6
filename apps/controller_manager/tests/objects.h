#pragma once

#include "apps/endpoints/tests/objects.h"

namespace keelson::controller_manager::test {

using endpoints::test::patched;
using endpoints::test::yaml;

// The ReplicaSet shop/web, as a user writes it, changed by a merge patch in YAML.
inline Object replica_set(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: shop, name: web},
     spec: {replicas: 2, selector: {matchLabels: {app: web}},
            template: {metadata: {labels: {app: web, tier: front}},
                       spec: {containers: [{name: main, image: main}]}}}})")),
                 patch);
}

}  // namespace keelson::controller_manager::test
