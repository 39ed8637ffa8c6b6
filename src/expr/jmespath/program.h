#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "keelson/expr/jmespath.h"

namespace keelson::jmespath {

enum class Op : std::uint8_t {
  identity,  // What a projection applies when nothing follows it.
  current,
  literal,
  field,
  index,
  slice,
  subexpression,
  indexed,
  pipe,
  projection,
  filter_projection,  // Children: source, what to apply, condition.
  value_projection,
  flatten,
  list,
  hash,
  pair,
  logical_or,
  logical_and,
  logical_not,
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  call,
  reference,
  variable,
};

struct Node {
  Op op = Op::identity;
  std::uint32_t height = 1;
  // A literal, an index, a slice's three parts, or the name of a field, pair or function.
  Value value;
  std::vector<Node> children;
  // nullptr when the function is unknown.
  const Function* function = nullptr;
  std::shared_ptr<const void> prepared;
};

struct Program {
  std::string text;
  Node root;
};

Result<Node> parse(std::string_view text, std::span<const Function> functions,
                   bool with_variables = false);

// `document` is nullptr when `root` stands for it. Otherwise `root` has the variables.
Result<Value> run(const Node& node, const Value* document, Root* root, std::size_t* steps);

// Whether the call names a function and has as many arguments as that takes.
Result<> check_call(const Node& call);
Result<> check_argument(const Value& argument, Types accepted);
Error invalid_type(std::string_view argument, Types accepted);

// Orders two numbers or two strings.
bool comes_before(const Value& left, const Value& right);

}  // namespace keelson::jmespath
