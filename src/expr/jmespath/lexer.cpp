#include "src/expr/jmespath/lexer.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/expr/jmespath.h"
#include "keelson/expr/strings.h"
#include "keelson/value/json.h"

namespace keelson::jmespath {
namespace {

struct Spelling {
  std::string_view text;
  std::string_view name;
  int power = 0;
};

// In the order of Symbol.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"[?", "tFilter", 21},     {"[]", "tFlatten", 9},
    {"||", "tOr", 2},          {"&&", "tAnd", 3},
    {"==", "tEQ", 5},          {"!=", "tNE", 5},
    {"<=", "tLTE", 5},         {">=", "tGTE", 5},
    {"<", "tLT", 5},           {">", "tGT", 5},
    {"|", "tPipe", 1},         {"&", "tExpref"},
    {"!", "tNot", 45},         {"*", "tStar", 20},
    {".", "tDot", 40},         {",", "tComma"},
    {":", "tColon"},           {"@", "tCurrent"},
    {"(", "tLparen", 60},      {")", "tRparen"},
    {"[", "tLbracket", 55},    {"]", "tRbracket"},
    {"{", "tLbrace", 50},      {"}", "tRbrace"},
    {"=", "tUnknown"},         {"", "tUnquotedIdentifier"},
    {"", "tQuotedIdentifier"}, {"", "tNumber"},
    {"", "tJSONLiteral"},      {"", "tStringLiteral"},
    {"", "tVarref"},           {"", "tEOF"},
});

bool is_decimal(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) {
  return is_decimal(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Reads from the opening delimiter at `at` to just past the closing one.
Result<Token> read_delimited(std::string_view text, std::size_t& at) {
  const std::size_t start = at;
  const char delimiter = text[at++];
  std::string content;
  for (; at < text.size() && text[at] != delimiter; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) {
      if (text[at + 1] == delimiter && delimiter != '"') {
        ++at;
      } else if (delimiter != '\'') {
        content += text[at++];
      }
    }
    content += text[at];
  }
  if (at == text.size()) return syntax_error(fmt::format("Unclosed delimiter: {}", delimiter), at);
  ++at;
  if (delimiter == '\'') return Token{Symbol::raw_string, start, content};
  auto value = parse_json(delimiter == '"' ? text.substr(start, at - start) : content);
  if (!value) return syntax_error(value.error().message(), start);
  return Token{delimiter == '"' ? Symbol::quoted_name : Symbol::json, start, *std::move(value)};
}

Result<Token> read_token(std::string_view text, std::size_t& at, bool with_variables) {
  const std::size_t start = at;
  const char first = text[at];
  if (first == '"' || first == '\'' || first == '`') return read_delimited(text, at);
  const bool variable = with_variables && first == '$';
  if (first == '-' || is_word(first) || variable) {
    const bool numeric = first == '-' || is_decimal(first);
    do {
      ++at;
    } while (at < text.size() && (numeric ? is_decimal(text[at]) : is_word(text[at])));
    const std::string_view word = text.substr(start, at - start);
    if (!numeric) return Token{variable ? Symbol::variable : Symbol::name, start, word};
    const auto integer = parse_integer(word);
    return Token{Symbol::number, start, integer ? Value(*integer) : Value()};
  }
  const std::string_view rest = text.substr(at);
  for (std::size_t i = 0; !kSpellings[i].text.empty(); ++i) {
    if (!rest.starts_with(kSpellings[i].text)) continue;
    at += kSpellings[i].text.size();
    return Token{static_cast<Symbol>(i), start, {}};
  }
  std::string_view unread = rest;
  const auto code = static_cast<std::uint32_t>(expr::take_character(unread));
  const bool printable = code >= 0x20 && code < 0x7F;
  return syntax_error(printable ? fmt::format("Unknown char: '{}'", first)
                                : fmt::format("Unknown char: '\\u{:04x}'", code),
                      start);
}

}  // namespace

std::string_view symbol_name(Symbol symbol) { return kSpellings[std::to_underlying(symbol)].name; }
int binding_power(Symbol symbol) { return kSpellings[std::to_underlying(symbol)].power; }

Error syntax_error(std::string_view message, std::size_t offset) {
  return Error(fmt::format("SyntaxError: {}", message), kSyntaxError, static_cast<int>(offset));
}

Result<std::vector<Token>> tokenize(std::string_view text, bool with_variables) {
  std::vector<Token> tokens;
  std::size_t at = 0;
  while ((at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos) {
    KEELSON_TRY(Token token, read_token(text, at, with_variables));
    tokens.push_back(std::move(token));
  }
  tokens.push_back({Symbol::end, text.size(), {}});
  return tokens;
}

}  // namespace keelson::jmespath
