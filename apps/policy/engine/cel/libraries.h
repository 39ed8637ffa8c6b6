#pragma once

#include <vector>

#include "keelson/expr/cel.h"

#include "apps/policy/engine/request.h"

// The functions that Kubernetes and Kyverno add to CEL. All but the pure ones need a CelScope.
namespace keelson::policy {

// image, user, hash, json, yaml, time, x509, random, transform and math.
void add_pure_libraries(std::vector<cel::Function>& functions);
void add_gzip_library(std::vector<cel::Function>& functions);
// resource, globalContext and http.
void add_cluster_libraries(std::vector<cel::Function>& functions);
void add_generator_library(std::vector<cel::Function>& functions);
// image.GetMetadata, and then the functions of an ImageValidatingPolicy.
void add_image_metadata_library(std::vector<cel::Function>& functions);
void add_image_verification_library(std::vector<cel::Function>& functions);

// The member functions of `authorizer`, which ask the API server with a SubjectAccessReview.
void add_authorizer_library(std::vector<cel::Function>& functions);
// The values of `authorizer` and of `authorizer.requestResource`.
cel::Datum authorizer_for(const Request& request);
cel::Datum request_resource_check(const Request& request);

}  // namespace keelson::policy
