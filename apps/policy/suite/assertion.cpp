#include "apps/policy/suite/assertion.h"

#include "keelson/base/text.h"

#include "apps/policy/engine/validate/assertion_tree.h"

namespace keelson::policy {

Result<std::string> check_assertion(const Value& tree, const Value& document) {
  if (tree.is_null()) return "";
  KEELSON_TRY(const AssertionTree compiled, AssertionTree::compile(tree));
  KEELSON_TRY(const std::vector<std::string> problems, compiled.check(document));
  return join(problems, "; ");
}

}  // namespace keelson::policy
