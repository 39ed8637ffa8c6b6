#include "apps/policy/engine/variables/expression_text.h"

#include <algorithm>
#include <cctype>

#include "keelson/base/text.h"

#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

// The quotation marks that are open at the end of some JMESPath.
struct Quoting {
  // One of '"`, or 0.
  char mark = 0;
  // Within a quoted name, or a string of a `literal`.
  bool json_string = false;
};

Quoting quoting_after(std::string_view expression) {
  Quoting open;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    const char c = expression[at];
    if (open.mark == 0) {
      if (c == '\'' || c == '"' || c == '`') open = {c, c == '"'};
    } else if (c == '\\') {
      if (open.mark != '\'' || expression.substr(at + 1).starts_with('\'')) ++at;
    } else if (c == open.mark) {
      open = {};
    } else if (c == '"' && open.mark == '`') {
      open.json_string = !open.json_string;
    }
  }
  return open;
}

bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_.-/").contains(static_cast<char>(c));
  });
}

std::string json_escaped(std::string_view text) {
  std::string quoted;
  append_quoted(quoted, text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

Result<> append_to_expression(std::string& expression, const Text::Substitution& substitution) {
  std::string text = as_text(substitution.value);
  if (substitution.untrusted && !is_plain_word(text)) {
    const Quoting open = quoting_after(expression);
    if (open.json_string) {
      text = json_escaped(text);
    } else if (text.ends_with('\\') || (open.mark == 0 && substitution.value.is_string())) {
      return Error(fmt::format("a variable gives {}, which would change the expression around it",
                               quote(text)),
                   kUnsafeText);
    }
    if (open.mark == '\'') text = replace_all(text, "'", "\\'");
    if (open.mark == '`') text = replace_all(text, "`", "\\u0060");
  }
  expression += text;
  return {};
}

}  // namespace keelson::policy
