#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/expr/jmespath.h"

namespace keelson::policy {

class Variables;

// An assertion tree of kyverno-json, as in `validate.assert` and in a test's `checks`. Immutable.
//
// A key selects a member. `(expression)` evaluates JMESPath instead, `~name.key` goes through the
// items of a list or a map with `$name` as the index, `key->name` makes the value `$name`, and a
// key or a string between backslashes is taken as it is.
class AssertionTree {
 public:
  static Result<AssertionTree> compile(const Value& tree);

  // One line for each way in which the document does not fit. With `variables`, the rule's context
  // is there as `$name`, and the work counts towards the rule's limit.
  Result<std::vector<std::string>> check(const Value& document,
                                         Variables* variables = nullptr) const;

 private:
  class Walk;
  struct Branch;

  // A key, or a string that is expected.
  struct Selector {
    static Result<Selector> compile(std::string_view text);

    std::string written;
    std::string name;
    std::optional<jmespath::Expression> expression;
    bool iterates = false;
    std::string index_name;
    std::string binding;
  };

  Value written_;
  // For a string.
  Selector expected_;
  // For a list or a map.
  std::vector<Branch> branches_;
};

struct AssertionTree::Branch {
  Selector key;
  AssertionTree tree;
};

}  // namespace keelson::policy
