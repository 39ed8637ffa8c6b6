#pragma once

#include <string>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// Why a document does not fit the tree of a test's `checks`; empty when it does. A key in brackets
// is a JMESPath expression. Iteration (~) and bindings (->) are refused.
Result<std::string> check_assertion(const Value& tree, const Value& document,
                                    const std::string& path = {});

}  // namespace keelson::policy
