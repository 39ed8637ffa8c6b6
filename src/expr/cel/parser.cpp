#include <algorithm>
#include <array>
#include <charconv>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

#include "src/expr/cel/lexer.h"
#include "src/expr/cel/tree.h"

namespace keelson::cel {
namespace {

struct Infix {
  std::string_view symbol;
  Op op;
  int precedence;
};

constexpr auto kInfixes = std::to_array<Infix>({{"||", Op::logical_or, 1},
                                                {"&&", Op::logical_and, 2},
                                                {"==", Op::equal, 3},
                                                {"!=", Op::not_equal, 3},
                                                {"<", Op::less, 3},
                                                {"<=", Op::less_or_equal, 3},
                                                {">", Op::greater, 3},
                                                {">=", Op::greater_or_equal, 3},
                                                {"in", Op::in, 3},
                                                {"+", Op::add, 4},
                                                {"-", Op::subtract, 4},
                                                {"*", Op::multiply, 5},
                                                {"/", Op::divide, 5},
                                                {"%", Op::remainder, 5}});

constexpr auto kReservedWords = std::to_array<std::string_view>(
    {"as", "break", "const", "continue", "else", "for", "function", "if", "import", "in", "let",
     "loop", "package", "namespace", "return", "var", "void", "while"});

Error too_deeply_nested(std::size_t offset) {
  return error_at(offset, fmt::format("the expression nests deeper than {} levels", kMaxNesting));
}

Result<> adopt(Node& parent, Result<Node> child) {
  if (!child) return child.error();
  parent.height = std::max(parent.height, child->height + 1);
  if (parent.height > kMaxNesting) return too_deeply_nested(parent.offset);
  parent.children.push_back(*std::move(child));
  return {};
}

// Puts `parent` in the place of `node`, which becomes its first child.
Result<> enclose(Node& node, Node parent) {
  KEELSON_CHECK(adopt(parent, std::move(node)));
  node = std::move(parent);
  return {};
}

std::optional<Datum> read_number(const Token& token, bool negative) {
  if (token.kind == Token::Kind::real) {
    const auto number = expr::parse_real(token.text);
    if (!number) return std::nullopt;
    return Value(negative ? -*number : *number);
  }
  const bool hexadecimal = token.text.starts_with("0x");
  std::uint64_t magnitude = 0;
  const auto read = std::from_chars(token.text.begin() + (hexadecimal ? 2 : 0), token.text.end(),
                                    magnitude, hexadecimal ? 16 : 10);
  if (read.ec != std::errc()) return std::nullopt;
  if (token.kind == Token::Kind::unsigned_integer) return Datum::unsigned_integer(magnitude);
  if (magnitude > (1ULL << 63U) - (negative ? 0 : 1)) return std::nullopt;
  return Value(negative ? 0 - magnitude : magnitude);
}

class Parser {
 public:
  explicit Parser(std::span<const Token> tokens) : rest_(tokens) {}

  Result<Node> whole() {
    KEELSON_TRY(Node root, expression());
    if (next().kind != Token::Kind::end) return unexpected("an operator or the end");
    return root;
  }

 private:
  const Token& next() const { return rest_.front(); }

  const Token& advance() {
    const Token& token = next();
    if (token.kind != Token::Kind::end) rest_ = rest_.subspan(1);
    return token;
  }

  bool take(std::string_view text) {
    if (next().text != text) return false;
    advance();
    return true;
  }

  Error unexpected(std::string_view wanted) const {
    const bool ended = next().kind == Token::Kind::end;
    return error_at(next().offset, fmt::format("expected {}, but found {}", wanted,
                                               ended ? "the end" : quote(next().text)));
  }

  Result<> expect(std::string_view symbol) {
    if (take(symbol)) return {};
    return unexpected(quote(symbol));
  }

  Result<Node> expression() {
    if (++depth_ > kMaxNesting) return too_deeply_nested(next().offset);
    KEELSON_TRY(Node node, infix(1));
    if (next().text == "?") {
      KEELSON_CHECK(enclose(node, {.op = Op::conditional, .offset = advance().offset}));
      KEELSON_CHECK(adopt(node, infix(1)));
      KEELSON_CHECK(expect(":"));
      KEELSON_CHECK(adopt(node, expression()));
    }
    --depth_;
    return node;
  }

  Result<Node> infix(int least_precedence) {
    KEELSON_TRY(Node node, prefix());
    while (true) {
      const auto* found = std::ranges::find(kInfixes, next().text, &Infix::symbol);
      if (found == kInfixes.end() || found->precedence < least_precedence) return node;
      const std::size_t offset = advance().offset;
      // A chain of `||` or of `&&` is one node, however long.
      if (node.op != found->op || found->precedence > 2) {
        KEELSON_CHECK(enclose(node, {.op = found->op, .offset = offset}));
      }
      KEELSON_CHECK(adopt(node, infix(found->precedence + 1)));
    }
  }

  bool at_negative_number() const {
    return next().text == "-" &&
           (rest_[1].kind == Token::Kind::integer || rest_[1].kind == Token::Kind::real);
  }

  // Pairs of signs cancel.
  Result<Node> prefix() {
    const Token& first = next();
    const std::string_view sign = first.text == "!" ? "!" : "-";
    bool odd = false;
    while (!at_negative_number() && take(sign)) odd = !odd;
    KEELSON_TRY(Node node, primary());
    KEELSON_CHECK(suffixes(node));
    if (odd)
      KEELSON_CHECK(enclose(
          node, {.op = sign == "!" ? Op::logical_not : Op::negate, .offset = first.offset}));
    return node;
  }

  Result<> suffixes(Node& node) {
    while (true) {
      const std::size_t offset = next().offset;
      if (take(".")) {
        KEELSON_CHECK(selection(node));
      } else if (take("[")) {
        KEELSON_CHECK(enclose(node, {.op = Op::index, .optional = take("?"), .offset = offset}));
        KEELSON_CHECK(adopt(node, expression()));
        KEELSON_CHECK(expect("]"));
      } else if (next().text == "{" && !dotted_name(node).empty()) {
        advance();
        node = Node{.op = Op::message, .offset = offset, .name = dotted_name(node)};
        KEELSON_CHECK(entries(node));
      } else {
        return {};
      }
    }
  }

  Result<std::string> field_name() {
    if (next().kind == Token::Kind::quoted_name) return advance().content;
    if (next().kind == Token::Kind::name) return std::string(advance().text);
    return unexpected("a field's name");
  }

  Result<> selection(Node& node) {
    const bool optional = take("?");
    const std::size_t offset = next().offset;
    KEELSON_TRY(std::string name, field_name());
    if (optional || !take("(")) {
      return enclose(node, {.op = Op::select, .offset = offset, .steps = {{name, optional}}});
    }
    KEELSON_CHECK(
        enclose(node, {.op = Op::call, .member = true, .offset = offset, .name = std::move(name)}));
    return arguments(node);
  }

  Result<> arguments(Node& call) {
    if (take(")")) return {};
    do {
      KEELSON_CHECK(adopt(call, expression()));
    } while (take(","));
    return expect(")");
  }

  Result<Node> item(bool optional) {
    KEELSON_TRY(Node node, expression());
    if (optional) KEELSON_CHECK(enclose(node, {.op = Op::optional_item, .offset = node.offset}));
    return node;
  }

  Result<> items(Node& list) {
    while (!take("]")) {
      KEELSON_CHECK(adopt(list, item(take("?"))));
      if (!take(",")) return expect("]");
    }
    return {};
  }

  // Keys and values alternate among the children.
  Result<> entries(Node& map) {
    while (!take("}")) {
      const bool optional = take("?");
      if (map.op == Op::message) {
        const std::size_t offset = next().offset;
        KEELSON_TRY(const std::string name, field_name());
        KEELSON_CHECK(adopt(map, Node{.offset = offset, .constant = Value(name)}));
      } else {
        KEELSON_CHECK(adopt(map, expression()));
      }
      KEELSON_CHECK(expect(":"));
      KEELSON_CHECK(adopt(map, item(optional)));
      if (!take(",")) return expect("}");
    }
    return {};
  }

  Result<> word(Node& node) {
    if (take(".")) node.name = ".";
    const std::string_view text = next().text;
    if (next().kind != Token::Kind::name) return unexpected("a value");
    if (std::ranges::count(kReservedWords, text) > 0) {
      return error_at(next().offset, fmt::format("{} is a reserved word", quote(text)));
    }
    node.name += advance().text;
    if (node.name == "true" || node.name == "false") {
      node.constant = Value(node.name == "true");
    } else if (node.name != "null") {
      node.op = take("(") ? Op::call : Op::identifier;
    }
    return node.op == Op::call ? arguments(node) : Result<>();
  }

  Result<Node> primary() {
    Node node{.offset = next().offset};
    const bool negative = at_negative_number() && take("-");
    const Token::Kind kind = next().kind;
    if (kind == Token::Kind::integer || kind == Token::Kind::unsigned_integer ||
        kind == Token::Kind::real) {
      auto number = read_number(advance(), negative);
      if (!number) return error_at(node.offset, "the number is out of range");
      node.constant = *std::move(number);
    } else if (kind == Token::Kind::string) {
      node.constant = Value(advance().content);
    } else if (kind == Token::Kind::bytes) {
      node.constant = Datum::bytes(advance().content);
    } else if (take("(")) {
      KEELSON_TRY(node, expression());
      KEELSON_CHECK(expect(")"));
    } else if (take("[")) {
      node.op = Op::list;
      KEELSON_CHECK(items(node));
    } else if (take("{")) {
      node.op = Op::map;
      KEELSON_CHECK(entries(node));
    } else {
      KEELSON_CHECK(word(node));
    }
    return node;
  }

  std::span<const Token> rest_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string dotted_name(const Node& node) {
  if (node.op == Op::identifier) return node.name;
  if (node.op != Op::select || node.steps[0].optional) return {};
  std::string name = dotted_name(node.children[0]);
  if (!name.empty()) name.append(".").append(node.steps[0].key.as_string());
  return name;
}

Result<Node> parse(std::string_view text) {
  KEELSON_TRY(const auto tokens, tokenize(text));
  return Parser(tokens).whole();
}

}  // namespace keelson::cel
