#pragma once

#include <vector>

#include "keelson/expr/cel.h"

// The functions that Kyverno adds to CEL. All but the pure ones need a CelScope.
namespace keelson::policy {

// image, user, hash, json, yaml, time, x509, random, transform and math.
void add_pure_libraries(std::vector<cel::Function>& functions);
// resource, globalContext and http.
void add_cluster_libraries(std::vector<cel::Function>& functions);
void add_generator_library(std::vector<cel::Function>& functions);

}  // namespace keelson::policy
