#include <algorithm>

#include "keelson/expr/cel.h"
#include "keelson/expr/strings.h"

#include "src/expr/cel/tree.h"

namespace keelson::cel {

// A long line is cut to the part around the fault.
Error point_at(std::string_view text, const Error& error) {
  constexpr std::size_t kShownAround = 80;
  const std::string_view before = text.substr(0, static_cast<std::size_t>(error.code()));
  const std::size_t start = before.rfind('\n') + 1;
  const std::size_t column = expr::count_characters(before.substr(start));
  const std::size_t hidden = column - std::min(column, kShownAround);
  std::string_view line = text.substr(start, text.find_first_of("\r\n", start) - start);
  line.remove_prefix(expr::character_offset(line, hidden));
  std::string shown(line.substr(0, expr::character_offset(line, 2 * kShownAround)));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  return Error(fmt::format("{}:{}: {}\n | {}\n | {}^", std::ranges::count(before, '\n') + 1,
                           column + 1, error.message(), shown, std::string(column - hidden, ' ')),
               {}, error.code());
}

Result<Node> parse_within_limit(std::string_view text) {
  if (text.size() > kMaxLength) {
    return Error(fmt::format("1:1: the expression is longer than {} bytes", kMaxLength),
                 kLimitExceeded);
  }
  auto root = parse(text);
  if (!root) return point_at(text, root.error());
  return root;
}

Result<Program> Program::compile(std::string_view text, const Environment& environment) {
  KEELSON_TRY(Node root, parse_within_limit(text));
  auto tree = resolve(std::move(root), environment);
  if (!tree) return point_at(text, tree.error());
  tree->text = text;
  return Program(std::make_shared<const Tree>(*std::move(tree)));
}

Result<Datum> Program::evaluate(Activation& activation) const {
  return Evaluator::evaluate(*tree_, activation);
}

Result<Datum> Program::evaluate(std::span<const Datum> variables) const {
  FixedActivation activation(variables);
  return evaluate(activation);
}

bool Program::reads(std::size_t variable) const {
  return std::ranges::count(tree_->variables_read, variable) > 0;
}

const std::string& Program::text() const { return tree_->text; }

Result<Datum> FixedActivation::variable(std::size_t index) {
  if (index >= values_.size()) return fail("a variable has no value");
  return values_[index];
}

}  // namespace keelson::cel
