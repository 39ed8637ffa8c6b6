#include "keelson/expr/strings.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

std::int64_t limit_at(const Call& call, std::size_t index) {
  return index < call.arguments.size() ? call[index].as_integer() : -1;
}

// Where the receiver's character with the argument's index begins; the end counts as one.
Result<std::size_t> offset_at(const Call& call, std::size_t argument) {
  const std::int64_t index = call[argument].as_integer();
  if (index < 0 || std::cmp_greater(index, expr::count_characters(call.text(0)))) {
    return fail("index out of range: {}", index);
  }
  return expr::character_offset(call.text(0), static_cast<std::size_t>(index));
}

Result<Datum> character_index(std::string_view text, std::size_t offset) {
  if (offset == std::string_view::npos) return answer(-1);
  return answer(expr::count_characters(text.substr(0, offset)));
}

Result<Datum> contains_text(const Call& call) {
  return answer(expr::find_text(call.text(0), call.text(1)) != std::string_view::npos);
}
Result<Datum> starts_with(const Call& call) {
  return answer(call.text(0).starts_with(call.text(1)));
}
Result<Datum> ends_with(const Call& call) { return answer(call.text(0).ends_with(call.text(1))); }
Result<Datum> lower_ascii(const Call& call) { return answer(to_lower(call.text(0))); }
Result<Datum> reverse_text(const Call& call) {
  return answer(expr::reverse_characters(call.text(0)));
}

Result<Datum> upper_ascii(const Call& call) {
  std::string text(call.text(0));
  for (char& c : text) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return answer(text);
}

Result<Datum> char_at(const Call& call) {
  KEELSON_TRY(const std::size_t offset, offset_at(call, 1));
  const std::string_view rest = call.text(0).substr(offset);
  return answer(rest.substr(0, expr::character_offset(rest, 1)));
}

Result<Datum> index_of_text(const Call& call) {
  KEELSON_TRY(const std::size_t from, call.arguments.size() > 2 ? offset_at(call, 2) : 0UZ);
  return character_index(call.text(0), expr::find_text(call.text(0), call.text(1), from));
}

// Searching the reversed bytes keeps the time linear.
Result<Datum> last_index_of_text(const Call& call) {
  KEELSON_TRY(const std::size_t from,
              call.arguments.size() > 2 ? offset_at(call, 2) : call.text(0).size());
  const std::string_view wanted = call.text(1);
  // Kubernetes finds nothing when told to start at the very end.
  if (call.arguments.size() > 2 && from == call.text(0).size() && !wanted.empty())
    return answer(-1);
  const std::string_view text = call.text(0).substr(0, from + wanted.size());
  const std::size_t found = expr::find_text(std::string(text.rbegin(), text.rend()),
                                            std::string(wanted.rbegin(), wanted.rend()));
  return character_index(
      text, found == std::string_view::npos ? found : text.size() - found - wanted.size());
}

Result<Datum> substring(const Call& call) {
  KEELSON_TRY(const std::size_t start, offset_at(call, 1));
  KEELSON_TRY(const std::size_t end,
              call.arguments.size() > 2 ? offset_at(call, 2) : call.text(0).size());
  if (start > end) {
    return fail("invalid substring range. start: {}, end: {}", call[1].as_integer(),
                call[2].as_integer());
  }
  return answer(call.text(0).substr(start, end - start));
}

Result<Datum> replace_in_text(const Call& call) {
  KEELSON_TRY(const std::string text,
              expr::replace_text(call.text(0), call.text(1), call.text(2), limit_at(call, 3)));
  return answer(text);
}

Result<Datum> split_at_separator(const Call& call) {
  const auto pieces = expr::split_text(call.text(0), call.text(1), limit_at(call, 2));
  return answer(Value::array(std::vector<Value>(pieces.begin(), pieces.end())));
}

Result<Datum> trim_white_space(const Call& call) {
  return answer(expr::trim_characters(
      call.text(0),
      " \t\n\v\f\r\u0085\u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006"
      "\u2007\u2008\u2009\u200A\u2028\u2029\u202F\u205F\u3000"));
}

Result<Datum> join_texts(const Call& call) {
  std::string out;
  for (std::size_t i = 0; i < call[0].size(); ++i) {
    const Datum item = call[0].at(i);
    if (!item.is(Kind::string))
      return fail("join: invalid input: an item is {}, not string", item.type_name());
    if (i > 0 && call.arguments.size() > 1) out += call.text(1);
    out += item.as_string();
    if (out.size() > kMaxWeight) return value_too_large();
  }
  return answer(out);
}

Result<Datum> quote_text(const Call& call) {
  constexpr std::u32string_view kSpecial = U"\a\b\f\n\r\t\v\\\"";
  constexpr std::string_view kEscapes = "abfnrtv\\\"";
  std::string out = "\"";
  for (std::string_view rest = call.text(0); !rest.empty();) {
    const char32_t character = expr::take_character(rest);
    if (const std::size_t at = kSpecial.find(character); at != std::u32string_view::npos) {
      out += {'\\', kEscapes[at]};
    } else {
      expr::append_character(out, character);
    }
  }
  return answer(out + '"');
}

Result<Datum> escape_pointer_key(const Call& call) {
  KEELSON_TRY(const std::string tildes, expr::replace_text(call.text(0), "~", "~0"));
  KEELSON_TRY(const std::string escaped, expr::replace_text(tildes, "/", "~1"));
  return answer(escaped);
}

constexpr auto kStringFunctions = std::to_array<Function>({
    {".contains", "string, string", contains_text},
    {".startsWith", "string, string", starts_with},
    {".endsWith", "string, string", ends_with},
    {".charAt", "string, int", char_at},
    {".indexOf", "string, string", index_of_text},
    {".indexOf", "string, string, int", index_of_text},
    {".lastIndexOf", "string, string", last_index_of_text},
    {".lastIndexOf", "string, string, int", last_index_of_text},
    {".lowerAscii", "string", lower_ascii},
    {".upperAscii", "string", upper_ascii},
    {".replace", "string, string, string", replace_in_text},
    {".replace", "string, string, string, int", replace_in_text},
    {".reverse", "string", reverse_text},
    {".split", "string, string", split_at_separator},
    {".split", "string, string, int", split_at_separator},
    {".substring", "string, int", substring},
    {".substring", "string, int, int", substring},
    {".trim", "string", trim_white_space},
    {".join", "list", join_texts},
    {".join", "list, string", join_texts},
    {".format", "string, list", format_text},
    {"strings.quote", "string", quote_text},
    {"jsonpatch.escapeKey", "string", escape_pointer_key},
});

}  // namespace

std::span<const Function> string_functions() { return kStringFunctions; }

}  // namespace keelson::cel
