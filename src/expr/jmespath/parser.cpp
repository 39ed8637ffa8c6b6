#include <algorithm>
#include <array>
#include <optional>

#include "src/expr/jmespath/lexer.h"
#include "src/expr/jmespath/program.h"

namespace keelson::jmespath {
namespace {

// Symbols that bind less tightly than this end a projection.
constexpr int kProjectionEnd = 10;

void adopt(Node& parent, Node child) {
  parent.height = std::max(parent.height, child.height + 1);
  parent.children.push_back(std::move(child));
}

Node branch(Op op, Node only) {
  Node node{.op = op};
  adopt(node, std::move(only));
  return node;
}

Node branch(Op op, Node left, Node right) {
  Node node = branch(op, std::move(left));
  adopt(node, std::move(right));
  return node;
}

const Function* find_function(std::span<const Function> functions, std::string_view name) {
  for (const Function& function : functions) {
    if (function.name == name) return &function;
  }
  return nullptr;
}

std::optional<Op> binary_op(Symbol symbol) {
  switch (symbol) {
    case Symbol::pipe:
      return Op::pipe;
    case Symbol::logical_or:
      return Op::logical_or;
    case Symbol::logical_and:
      return Op::logical_and;
    case Symbol::equal:
      return Op::equal;
    case Symbol::not_equal:
      return Op::not_equal;
    case Symbol::less:
      return Op::less;
    case Symbol::less_or_equal:
      return Op::less_or_equal;
    case Symbol::greater:
      return Op::greater;
    case Symbol::greater_or_equal:
      return Op::greater_or_equal;
    default:
      return std::nullopt;
  }
}

// Top-down operator precedence. The first fault is kept, and from then on the input reads as
// ended, which unwinds every loop.
class TreeBuilder {
 public:
  TreeBuilder(std::vector<Token> tokens, std::span<const Function> functions)
      : tokens_(std::move(tokens)), functions_(functions) {}

  Result<Node> build() {
    Node root = expression(0);
    if (peek() != Symbol::end) {
      reject(fmt::format("Unexpected token at the end of the expression: {}", symbol_name(peek())));
    }
    if (fault_) return *fault_;
    return root;
  }

 private:
  const Token& token(std::size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  Symbol peek(std::size_t ahead = 0) const { return token(ahead).symbol; }
  Value take() {
    Value value = token().value;
    ++next_;
    return value;
  }
  bool accept(Symbol symbol) {
    if (peek() != symbol) return false;
    ++next_;
    return true;
  }
  void expect(Symbol symbol) {
    if (accept(symbol)) return;
    reject(fmt::format("Expected {}, received: {}", symbol_name(symbol), symbol_name(peek())));
  }
  Node stop(Error fault) {
    if (!fault_) fault_ = std::move(fault);
    next_ = tokens_.size();
    return {};
  }
  Node reject(std::string_view message) { return stop(syntax_error(message, token().offset)); }
  Node too_deep() {
    return stop(Error(fmt::format("the expression nests deeper than {} levels", kMaxNesting),
                      kLimitExceeded));
  }

  Node expression(int power) {
    if (++depth_ > kMaxNesting) return too_deep();
    Node left = operand();
    while (power < binding_power(peek()) && left.height <= kMaxNesting) {
      left = continuation(std::move(left));
    }
    --depth_;
    if (left.height > kMaxNesting) return too_deep();
    return left;
  }

  Node operand() {
    const Symbol symbol = peek();
    switch (symbol) {
      case Symbol::json:
      case Symbol::raw_string:
        return {.op = Op::literal, .value = take()};
      case Symbol::variable:
        return {.op = Op::variable, .value = take()};
      case Symbol::quoted_name:
        if (peek(1) == Symbol::open_paren)
          return reject("Can't have quoted identifier as function Name.");
        [[fallthrough]];
      case Symbol::name:
        return {.op = Op::field, .value = take()};
      case Symbol::filter:
      case Symbol::flatten:
        return continuation({});
      case Symbol::end:
        return reject("Incomplete expression");
      default:
        return prefixed(symbol);
    }
  }

  Node prefixed(Symbol symbol) {
    if (accept(Symbol::current)) return {.op = Op::current};
    if (accept(Symbol::star)) return project(Op::value_projection, {}, Symbol::star);
    if (accept(Symbol::open_brace)) return hash();
    if (accept(Symbol::reference)) return branch(Op::reference, expression(0));
    if (accept(Symbol::logical_not))
      return branch(Op::logical_not, expression(binding_power(symbol)));
    if (accept(Symbol::open_bracket)) {
      const bool all = peek() == Symbol::star && peek(1) == Symbol::close_bracket;
      return all || at_subscript() ? subscript({}) : list();
    }
    if (!accept(Symbol::open_paren))
      return reject(fmt::format("Invalid token: {}", symbol_name(symbol)));
    Node inner = expression(0);
    expect(Symbol::close_paren);
    return inner;
  }

  Node continuation(Node left) {
    const Symbol symbol = peek();
    ++next_;
    if (const auto op = binary_op(symbol)) {
      return branch(*op, std::move(left), expression(binding_power(symbol)));
    }
    switch (symbol) {
      case Symbol::dot:
        if (accept(Symbol::star)) return project(Op::value_projection, std::move(left), symbol);
        return branch(Op::subexpression, std::move(left), after_dot(binding_power(symbol)));
      case Symbol::flatten:
        return project(Op::projection, branch(Op::flatten, std::move(left)), symbol);
      case Symbol::filter:
        return filter(std::move(left));
      case Symbol::open_bracket:
        return subscript(std::move(left));
      case Symbol::open_paren:
        return call(left);
      default:
        return reject(fmt::format("Unexpected token: {}", symbol_name(symbol)));
    }
  }

  Node project(Op op, Node source, Symbol symbol) {
    Node each;
    if (accept(Symbol::dot)) {
      each = after_dot(binding_power(symbol));
    } else if (peek() == Symbol::open_bracket || peek() == Symbol::filter) {
      each = expression(binding_power(symbol));
    } else if (binding_power(peek()) >= kProjectionEnd) {
      reject(fmt::format("Unexpected token: {}", symbol_name(peek())));
    }
    return branch(op, std::move(source), std::move(each));
  }

  Node after_dot(int power) {
    if (accept(Symbol::open_bracket)) return list();
    if (accept(Symbol::open_brace)) return hash();
    if (at_name() || peek() == Symbol::star) return expression(power);
    return reject("Expected identifier, lbracket, or lbrace");
  }

  Node filter(Node source) {
    Node condition = expression(0);
    expect(Symbol::close_bracket);
    Node node = project(Op::filter_projection, std::move(source), Symbol::filter);
    adopt(node, std::move(condition));
    return node;
  }

  bool at_name() const { return peek() == Symbol::name || peek() == Symbol::quoted_name; }
  bool at_subscript() const { return peek() == Symbol::number || peek() == Symbol::colon; }

  Node subscript(Node source) {
    if (!at_subscript()) {
      expect(Symbol::star);
      expect(Symbol::close_bracket);
      return project(Op::projection, std::move(source), Symbol::star);
    }
    std::array<Value, 3> parts;
    std::size_t count = 0;
    do {
      if (peek() == Symbol::number && token().value.is_null()) return reject("Invalid index");
      if (peek() == Symbol::number) parts[count] = take();
    } while (++count < parts.size() && accept(Symbol::colon));
    expect(Symbol::close_bracket);
    if (count == 1)
      return branch(Op::indexed, std::move(source), {.op = Op::index, .value = parts[0]});
    Node slice{.op = Op::slice, .value = Value::take_array(parts)};
    return project(Op::projection, branch(Op::indexed, std::move(source), std::move(slice)),
                   Symbol::star);
  }

  Node list() {
    Node node{.op = Op::list};
    while (!fault_) {
      adopt(node, expression(0));
      if (accept(Symbol::close_bracket)) break;
      expect(Symbol::comma);
    }
    return node;
  }

  // Here and in calls, Kyverno does not insist on commas.
  Node hash() {
    Node node{.op = Op::hash};
    do {
      if (!at_name()) return reject("Expected tQuotedIdentifier or tUnquotedIdentifier");
      Node pair{.op = Op::pair, .value = take()};
      expect(Symbol::colon);
      adopt(pair, expression(0));
      adopt(node, std::move(pair));
    } while (accept(Symbol::comma) || !accept(Symbol::close_brace));
    return node;
  }

  Node call(const Node& name) {
    if (name.op != Op::field) return reject("Expected the name of a function before tLparen");
    Node node{.op = Op::call, .value = name.value};
    while (!fault_ && !accept(Symbol::close_paren)) {
      adopt(node, expression(0));
      accept(Symbol::comma);
    }
    node.function = find_function(functions_, name.value.as_string());
    if (node.function == nullptr)
      node.function = find_function(standard_functions(), name.value.as_string());
    if (node.function != nullptr && node.function->prepare != nullptr && !node.children.empty() &&
        node.children[0].op == Op::literal) {
      node.prepared = node.function->prepare(node.children[0].value);
    }
    return node;
  }

  std::vector<Token> tokens_;
  std::span<const Function> functions_;
  std::size_t next_ = 0;
  std::size_t depth_ = 0;
  std::optional<Error> fault_;
};

}  // namespace

Result<Node> parse(std::string_view text, std::span<const Function> functions,
                   bool with_variables) {
  KEELSON_TRY(auto tokens, tokenize(text, with_variables));
  return TreeBuilder(std::move(tokens), functions).build();
}

}  // namespace keelson::jmespath
