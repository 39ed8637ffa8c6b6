#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/expr/cel.h"

// An expression's tree: parse() builds it, resolve() makes it ready to run, and Evaluator runs it.
namespace keelson::cel {

enum class Op : std::uint8_t {
  // Only before names are resolved.
  identifier,
  message,

  constant,
  variable,
  local,
  unknown_name,
  select,
  index,
  call,
  list,
  map,
  // `?item` in a list, and the value of `?key: value` in a map.
  optional_item,
  conditional,
  logical_or,
  logical_and,
  logical_not,
  negate,
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  in,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  // These evaluate their argument only for an empty optional.
  or_optional,
  or_value,

  // Macros. Their children are the receiver, perhaps a filter, and the body.
  bind,
  optional_map,
  optional_flat_map,
  all,
  exists,
  exists_one,
  transform_list,
  transform_map,
  transform_entries,
  sort_by,
};

// The `.key` or `.?key` of a selection.
struct Step {
  Value key;
  bool optional = false;
};

struct Parameter {
  // A bit for each Datum::Kind.
  std::uint32_t kinds = 0;
  std::string_view opaque_type;
};

struct Overload {
  Function function;
  std::vector<Parameter> parameters;
};

struct Node {
  Op op = Op::constant;
  // A call whose first child is its receiver.
  bool member = false;
  // `[?key]`.
  bool optional = false;
  // A selection inside has().
  bool presence = false;
  // A macro with a variable for the index or key, and another for the value.
  bool two_variables = false;
  std::size_t offset = 0;
  std::size_t height = 1;
  // Of a variable, a local, or a macro's first variable.
  std::size_t slot = 0;
  std::string name;
  Datum constant;
  std::vector<Node> children;
  std::vector<Step> steps;
  std::vector<Overload> overloads;
};

struct Tree {
  std::string text;
  Node root;
  std::size_t height = 0;
  std::size_t local_count = 0;
  std::vector<std::size_t> variables_read;
};

struct Macro {
  std::string_view name;
  Op op;
  std::size_t variables;
  // What follows the variables: a body, or a filter and a body.
  std::size_t expressions;
};

// The macro that a member call stands for, if any. cel.bind() and has() are not among them.
const Macro* find_macro(const Node& call);
// "Object", or a name such as "Object.spec".
inline bool is_object_type(std::string_view name) {
  return name == "Object" || name.starts_with("Object.");
}

// Adds the position, the line and a caret to an error from error_at().
Error point_at(std::string_view text, const Error& error);
// parse() of a text that is no longer than kMaxLength. Its errors come from point_at().
Result<Node> parse_within_limit(std::string_view text);

// Their errors come from error_at().
Result<Node> parse(std::string_view text);
Result<Tree> resolve(Node root, const Environment& environment);

// "a.b.c" when the node is only that, and otherwise nothing.
std::string dotted_name(const Node& node);

// Variables from a list.
class FixedActivation final : public Activation {
 public:
  explicit FixedActivation(std::span<const Datum> values = {}) : values_(values) {}
  Result<Datum> variable(std::size_t index) override;

 private:
  std::span<const Datum> values_;
};

class Evaluator {
 public:
  explicit Evaluator(Activation& activation, std::size_t local_count = 0)
      : activation_(activation), locals_(local_count) {}

  // With a fresh budget, unless a lazy variable is being worked out.
  static Result<Datum> evaluate(const Tree& tree, Activation& activation);
  // For work that the sizes of a function's arguments and result do not show.
  static Result<> charge(Activation& activation, std::size_t cost);

  Result<Datum> run(const Node& node);

 private:
  Result<> charge_bytes(std::size_t bytes) { return charge(activation_, bytes / 16); }
  Result<Datum> select(const Node& node);
  Result<Datum> index(const Node& node);
  Result<Datum> call(const Node& node);
  Result<Datum> make_list(const Node& node);
  Result<Datum> make_map(const Node& node);
  Result<Datum> logic(const Node& node);
  Result<Datum> binary(const Node& node);
  Result<Datum> with_optional(const Node& node);
  Result<bool> condition(const Node& node);

  Result<Datum> comprehend(const Node& node);
  Result<> enter(const Node& node, const Datum& range, std::size_t position);
  Result<Datum> quantify(const Node& node, const Datum& range);
  Result<Datum> count_one(const Node& node, const Datum& range);
  Result<Datum> transform(const Node& node, const Datum& range);

  Activation& activation_;
  std::vector<Datum> locals_;
};

}  // namespace keelson::cel
