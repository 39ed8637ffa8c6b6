#include "src/expr/cel/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

namespace keelson::cel {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr auto kSymbols = std::to_array<std::string_view>(
    {"==", "!=", "<=", ">=", "&&", "||", "<", ">", "!", "+", "-", "*",
     "/",  "%",  "?",  ":",  ".",  ",",  "(", ")", "[", "]", "{", "}"});

bool is_word_character(char c) {
  return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0;
}

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source), rest_(source) {}

  Result<std::vector<Token>> scan() {
    std::vector<Token> tokens;
    take("\xEF\xBB\xBF");
    while (skip_blanks()) {
      Token& token = tokens.emplace_back(Token{.offset = offset()});
      KEELSON_TRY(token.kind, scan_token(token.content));
      token.text = source_.substr(token.offset, offset() - token.offset);
    }
    // An error at the end points just past the last token, not at a blank line.
    tokens.push_back(
        {.offset = tokens.empty() ? 0 : tokens.back().offset + tokens.back().text.size()});
    return tokens;
  }

 private:
  std::size_t offset() const { return source_.size() - rest_.size(); }
  bool is_among(std::size_t ahead, std::string_view characters) const {
    return ahead < rest_.size() && characters.contains(rest_[ahead]);
  }
  void skip(std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }
  void skip_all(std::string_view characters) { skip(rest_.find_first_not_of(characters)); }

  bool take(std::string_view wanted) {
    if (!rest_.starts_with(wanted)) return false;
    skip(wanted.size());
    return true;
  }

  bool skip_blanks() {
    for (skip_all(" \t\r\n\f"); take("//"); skip_all(" \t\r\n\f")) skip(rest_.find('\n'));
    return !rest_.empty();
  }

  Result<Token::Kind> scan_token(std::string& content) {
    if (is_among(0, kDigits) || (rest_[0] == '.' && is_among(1, kDigits))) return scan_number();
    const bool bytes = is_among(0, "bB");
    const bool raw = is_among(bytes ? 1 : 0, "rR");
    if (const std::size_t prefix = (bytes ? 1U : 0U) + (raw ? 1U : 0U); is_among(prefix, "'\"")) {
      skip(prefix);
      KEELSON_TRY(content, scan_string(bytes, raw));
      return bytes ? Token::Kind::bytes : Token::Kind::string;
    }
    if (is_word_character(rest_[0])) {
      while (!rest_.empty() && is_word_character(rest_[0])) skip(1);
      return Token::Kind::name;
    }
    if (take("`")) {
      for (; is_among(0, ".-/ ") || (!rest_.empty() && is_word_character(rest_[0])); skip(1))
        content += rest_[0];
      if (!content.empty() && take("`")) return Token::Kind::quoted_name;
      return error_at(offset(), "a quoted name holds only letters, digits, spaces and _ . - /");
    }
    for (const std::string_view symbol : kSymbols) {
      if (take(symbol)) return Token::Kind::symbol;
    }
    return error_at(offset(), "unexpected character " +
                                  quote(rest_.substr(0, expr::character_offset(rest_, 1))));
  }

  Token::Kind scan_number() {
    constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";
    bool real = false;
    if (rest_.starts_with("0x") && is_among(2, kHexDigits)) {
      skip(2);
      skip_all(kHexDigits);
    } else {
      skip_all(kDigits);
      real = is_among(1, kDigits) && take(".");
      skip_all(kDigits);
      if (const std::size_t digit = is_among(1, "+-") ? 2 : 1;
          is_among(0, "eE") && is_among(digit, kDigits)) {
        real = true;
        skip(digit);
        skip_all(kDigits);
      }
    }
    if (real) return Token::Kind::real;
    return take("u") || take("U") ? Token::Kind::unsigned_integer : Token::Kind::integer;
  }

  Result<std::string> scan_string(bool bytes, bool raw) {
    const std::size_t start = offset();
    const bool triple = rest_.starts_with("'''") || rest_.starts_with(R"(""")");
    const std::string_view delimiter = rest_.substr(0, triple ? 3 : 1);
    skip(delimiter.size());
    std::string content;
    while (!take(delimiter)) {
      if (rest_.empty() || (!triple && is_among(0, "\r\n")))
        return error_at(start, "the string does not end");
      if (take("\r\n") || take("\r")) {
        content += '\n';
      } else if (!raw && rest_[0] == '\\') {
        KEELSON_CHECK(scan_escape(content, bytes));
      } else {
        content += rest_[0];
        skip(1);
      }
    }
    return content;
  }

  Result<> scan_escape(std::string& content, bool bytes) {
    constexpr std::string_view kLetters = "abfnrtv\\?\"'`";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\?\"'`";
    if (is_among(1, kLetters)) {
      content += kMeanings[kLetters.find(rest_[1])];
      skip(2);
      return {};
    }
    const bool octal = is_among(1, "0123");
    std::size_t length = octal || is_among(1, "xX") ? 4 : 0;
    if (!bytes && is_among(1, "uU")) length = rest_[1] == 'u' ? 6 : 10;
    const std::string_view escape = rest_.substr(0, length);
    std::uint32_t code = 0;
    if (length == 0 || escape.size() < length ||
        std::from_chars(escape.begin() + (octal ? 1 : 2), escape.end(), code, octal ? 8 : 16).ptr !=
            escape.end() ||
        code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      return error_at(offset(),
                      "invalid escape: write \\\\ for a backslash, or use a raw string, r'...'");
    }
    if (bytes) {
      content += static_cast<char>(code);
    } else {
      expr::append_character(content, code);
    }
    skip(length);
    return {};
  }

  std::string_view source_;
  std::string_view rest_;
};

}  // namespace

Result<std::vector<Token>> tokenize(std::string_view source) { return Scanner(source).scan(); }

}  // namespace keelson::cel
