#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/client/api_resources.h"

namespace keelson::controller_manager::limits {

// The kinds that a ValidatingAdmissionPolicy is checked against. A plain value.
struct PolicyKinds {
  static PolicyKinds of(const Object& policy, const ApiResources& served);

  // Those that its rules name without a wildcard, sorted.
  std::vector<Resource> objects;
  std::optional<Resource> params;
  // What it names and the API server does not serve.
  std::vector<std::string> unserved;
};

// OpenAPI v3 documents, by apiVersion.
using OpenApiDocuments = std::map<std::string, Value>;

// A plain value.
struct TypeCheck {
  static TypeCheck of(const Object& policy, const PolicyKinds& kinds,
                      const OpenApiDocuments& documents);

  // For status.typeChecking.expressionWarnings.
  std::vector<Value> warnings;
  // The resources that it was not checked against, for lack of a schema.
  std::vector<std::string> without_schema;
};

}  // namespace keelson::controller_manager::limits
