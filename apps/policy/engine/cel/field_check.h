#pragma once

#include <string>
#include <vector>

#include "keelson/api/resource.h"

#include "apps/policy/engine/field.h"

namespace keelson::policy {

// Checks the expressions of a `validate.cel` with `object` typed as the resource, which finds
// misspelt fields. `openapi` is the API server's OpenAPI v3 document of its group and version. Each
// fault is one line, as Kyverno warns of it. There are none for a kind that the document lacks.
std::vector<std::string> check_fields(const Field& cel, const Resource& resource,
                                      const Value& openapi);

}  // namespace keelson::policy
