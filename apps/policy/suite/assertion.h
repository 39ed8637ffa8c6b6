#pragma once

#include <string>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// Why a document does not fit an assertion tree of a test's `checks`; empty when it does, or when
// the tree is null.
Result<std::string> check_assertion(const Value& tree, const Value& document);

}  // namespace keelson::policy
