#pragma once

#include "keelson/expr/cel_types.h"

namespace keelson::cel {

// The signatures of the operators and of library(), as Kubernetes declares them.
const Declarations& library_declarations();

}  // namespace keelson::cel
