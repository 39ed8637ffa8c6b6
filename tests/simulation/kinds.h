#pragma once

#include <span>

#include "keelson/api/object.h"
#include "keelson/base/result.h"

// What the fake API server knows about particular kinds.
namespace keelson::simulation {

struct Kind {
  Resource resource;
  // It has a status subresource.
  bool has_status = false;
  bool has_generation = false;
};

const Resource& cluster_policies();
const Resource& deleting_policies();
std::span<const Kind> served_kinds();

// With the server's defaults, and without the empty fields that it leaves out.
Object normalized(Object object);
// Fails with 422 when the update changes what may not change.
Result<> check_update(const Object& before, const Object& after);

}  // namespace keelson::simulation
