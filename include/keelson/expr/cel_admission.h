#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/api/resource.h"
#include "keelson/expr/cel_types.h"
#include "keelson/value/value.h"

// The static types of what an admission policy's expressions may name. Any thread.
namespace keelson::cel {

// `object` and `oldObject`, which are `dyn`, `request`, `namespaceObject`, and `variables`, which
// has no fields yet.
Declarations request_declarations();
// Those, `params` and `authorizer`, as the API server declares them for its own policies.
Declarations admission_declarations();

// Declares the object types of a kind, and gives its own. `openapi` is the API server's OpenAPI v3
// document of its group and version. Nothing when that lacks the kind. What a schema leaves open is
// `dyn`, such as a quantity or an object with unknown fields.
std::optional<Type> declare_kind(const Resource& resource, const Value& openapi,
                                 Declarations& declared);

// The type that the API server gives to one of `variables` whose expression has this type. It
// forgets the types of objects and of its libraries.
Type variable_type(Type type);

// A fault from check_types() as Kubernetes words it, in three lines:
//
//   apps/v1, Kind=Deployment: ERROR: <input>:1:7: undefined field 'replicas'
//    | object.replicas > 1
//    | ......^
std::string type_warning(const Resource& resource, std::string_view expression, const Error& fault);

}  // namespace keelson::cel
