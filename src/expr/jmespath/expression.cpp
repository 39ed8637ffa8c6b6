#include <algorithm>
#include <array>
#include <optional>

#include "keelson/value/json.h"

#include "src/expr/jmespath/program.h"

namespace keelson::jmespath {
namespace {

using Path = Expression::Path;

Result<> check_calls(const Node& node) {
  if (node.op == Op::call) {
    const auto checked = check_call(node);
    if (!checked && node.function != nullptr) return checked.error().within(node.function->name);
    KEELSON_CHECK(checked);
  }
  for (const Node& child : node.children) KEELSON_CHECK(check_calls(child));
  return {};
}

std::optional<Path> follow(const Node& node, Path from, std::vector<Path>& reads);

void note_reads(const Node& node, Path from, std::vector<Path>& reads) {
  if (auto path = follow(node, std::move(from), reads)) reads.push_back(*std::move(path));
}

// The path that `node` leads to when it only selects keys. Otherwise, notes what it reads.
std::optional<Path> follow(const Node& node, Path from, std::vector<Path>& reads) {
  switch (node.op) {
    case Op::field:
      from.emplace_back(node.value.as_string());
      return from;
    case Op::identity:
    case Op::current:
    case Op::index:
    case Op::slice:
      return from;
    case Op::subexpression:
    case Op::pipe:
      if (auto left = follow(node.children[0], std::move(from), reads)) {
        return follow(node.children[1], *std::move(left), reads);
      }
      break;
    case Op::indexed:
    case Op::projection:
    case Op::filter_projection:
    case Op::value_projection:
      note_reads(node.children[0], std::move(from), reads);
      break;
    case Op::reference:
      break;
    default:
      for (const Node& child : node.children) note_reads(child, from, reads);
  }
  return std::nullopt;
}

struct NodeName {
  std::string_view name;
  std::string_view value = {};
};

// In the order of Op, as `kyverno jp parse` prints them.
constexpr auto kNodeNames = std::to_array<NodeName>({
    {"Identity"},
    {"CurrentNode"},
    {"Literal"},
    {"Field"},
    {"Index"},
    {"Slice"},
    {"Subexpression"},
    {"IndexExpression"},
    {"Pipe"},
    {"Projection"},
    {"FilterProjection"},
    {"ValueProjection"},
    {"Flatten"},
    {"MultiSelectList"},
    {"MultiSelectHash"},
    {"KeyValPair"},
    {"OrExpression"},
    {"AndExpression"},
    {"NotExpression"},
    {"Comparator", "tEQ"},
    {"Comparator", "tNE"},
    {"Comparator", "tLT"},
    {"Comparator", "tLTE"},
    {"Comparator", "tGT"},
    {"Comparator", "tGTE"},
    {"FunctionExpression"},
    {"ExpRef"},
    {"Variable"},
});

void describe_node(const Node& node, const std::string& indent, std::string& out) {
  const NodeName& name = kNodeNames[std::to_underlying(node.op)];
  out += fmt::format("{}AST{} {{\n", indent, name.name);
  const std::string value = node.value.is_null() ? std::string(name.value) : to_json(node.value);
  if (!value.empty()) out += fmt::format("{}  value: {}\n", indent, value);
  if (!node.children.empty()) out += fmt::format("{}  children: {{\n", indent);
  for (const Node& child : node.children) describe_node(child, indent + "    ", out);
  out += fmt::format("{}}}\n", indent);
}

Result<std::shared_ptr<const Program>> compile_program(std::string_view text,
                                                       std::span<const Function> functions,
                                                       bool with_variables) {
  if (text.size() > kMaxLength) {
    return Error(fmt::format("the expression is longer than {} bytes", kMaxLength), kLimitExceeded);
  }
  KEELSON_TRY(Node root, parse(text, functions, with_variables));
  return std::make_shared<const Program>(Program{std::string(text), std::move(root)});
}

}  // namespace

Result<Expression> Expression::compile(std::string_view text, std::span<const Function> functions) {
  KEELSON_TRY(auto program, compile_program(text, functions, false));
  return Expression(std::move(program));
}

Result<Expression> Expression::compile_with_variables(std::string_view text,
                                                      std::span<const Function> functions) {
  KEELSON_TRY(auto program, compile_program(text, functions, true));
  return Expression(std::move(program));
}

Result<Value> Expression::evaluate(const Value& document, Root& variables,
                                   std::size_t* steps) const {
  return run(program_->root, &document, &variables, steps);
}

Result<Value> Expression::evaluate(const Value& document, std::size_t* steps) const {
  return run(program_->root, &document, nullptr, steps);
}

Result<Value> Expression::evaluate(Root& root, std::size_t* steps) const {
  return run(program_->root, nullptr, &root, steps);
}

Result<> Expression::check() const { return check_calls(program_->root); }

std::vector<Path> Expression::reads() const {
  std::vector<Path> paths;
  note_reads(program_->root, {}, paths);
  std::sort(paths.begin(), paths.end());
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

const std::string& Expression::text() const { return program_->text; }

std::string Expression::describe() const {
  std::string out;
  describe_node(program_->root, "", out);
  return out;
}

std::string_view Expression::operation() const {
  const Node& root = program_->root;
  return root.op == Op::call ? root.value.as_string()
                             : kNodeNames[std::to_underlying(root.op)].name;
}

std::vector<Expression> Expression::operands() const {
  std::vector<Expression> found;
  for (const Node& child : program_->root.children) {
    found.push_back(Expression(std::make_shared<const Program>(Program{{}, child})));
  }
  return found;
}

}  // namespace keelson::jmespath
