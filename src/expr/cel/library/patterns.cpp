#include <array>

#include "keelson/expr/regex.h"

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

class Pattern final : public Opaque {
 public:
  explicit Pattern(expr::Regex compiled) : regex(std::move(compiled)) {}
  std::string_view type_name() const override { return kPatternType; }

  expr::Regex regex;
};

// Runs `use` with the second argument, compiled, and charges for searching the first.
template <Result<Datum> (*use)(const Call&, const expr::Regex&)>
Result<Datum> with_pattern(const Call& call) {
  Datum fresh;
  if (call[1].is(Kind::string)) {
    KEELSON_TRY(fresh, compile_pattern(call.text(1), *call.activation));
  }
  const expr::Regex& regex =
      (call[1].is(Kind::string) ? fresh : call[1]).as_opaque<Pattern>()->regex;
  KEELSON_CHECK(Evaluator::charge(*call.activation, call.text(0).size() * regex.complexity() / 64));
  return use(call, regex);
}

Result<Datum> matches(const Call& call, const expr::Regex& regex) {
  return answer(regex.matches(call.text(0)));
}

Result<Datum> find_first(const Call& call, const expr::Regex& regex) {
  KEELSON_TRY(const auto found, regex.find(call.text(0), 1));
  return answer(found.empty() ? "" : found[0][0]);
}

Result<Datum> find_all(const Call& call, const expr::Regex& regex) {
  KEELSON_TRY(const auto found,
              regex.find(call.text(0), call.arguments.size() > 2 ? call[2].as_integer() : -1));
  std::vector<Value> texts;
  texts.reserve(found.size());
  for (const auto& match : found) texts.emplace_back(match[0]);
  return answer(Value::array(std::move(texts)));
}

// regex.extract() and regex.extractAll() give a pattern's one group, or else its whole match. A
// group that is empty counts as no match.
Result<Datum> extract_matches(const Call& call, const expr::Regex& regex) {
  if (regex.group_count() > 1) return fail("regular expression has more than one capturing group");
  const bool only_first = call.name == "regex.extract";
  KEELSON_TRY(const auto found, regex.find(call.text(0), only_first ? 1 : -1));
  std::vector<Value> texts;
  for (const auto& match : found) {
    if (match.size() == 1 || !match.back().empty()) texts.emplace_back(match.back());
  }
  if (!only_first) return answer(Value::array(std::move(texts)));
  return texts.empty() ? Datum::none() : Datum::some(texts[0]);
}

// In a replacement, \0 to \9 stand for groups, and two backslashes for one.
Result<> append_replacement(std::string& out, std::string_view replacement,
                            const expr::Regex::Match& match) {
  for (std::size_t i = 0; i < replacement.size(); ++i) {
    const bool is_escaped = replacement[i] == '\\';
    if (is_escaped && ++i == replacement.size()) return fail("the replacement ends in a backslash");
    const auto group = static_cast<std::size_t>(replacement[i] - '0');
    if (!is_escaped || replacement[i] == '\\') {
      out += replacement[i];
    } else if (group <= 9 && group < match.size()) {
      out += match[group];
    } else {
      return fail("a backslash in the replacement must be followed by the number of a group");
    }
    if (out.size() > kMaxWeight) return value_too_large();
  }
  return {};
}

Result<Datum> replace_matches(const Call& call, const expr::Regex& regex) {
  const std::string_view text = call.text(0);
  KEELSON_TRY(const auto found,
              regex.find(text, call.arguments.size() > 3 ? call[3].as_integer() : -1));
  KEELSON_CHECK(Evaluator::charge(*call.activation, found.size() * call.text(2).size() / 16));
  std::string out;
  const char* copied_to = text.begin();
  for (const auto& match : found) {
    out.append(copied_to, match[0].begin());
    KEELSON_CHECK(append_replacement(out, call.text(2), match));
    copied_to = match[0].end();
  }
  return answer(out.append(copied_to, text.end()));
}

constexpr auto kPatternFunctions = std::to_array<Function>({
    {"matches", "string, string|regex", with_pattern<matches>},
    {".matches", "string, string|regex", with_pattern<matches>},
    {".find", "string, string|regex", with_pattern<find_first>},
    {".findAll", "string, string|regex", with_pattern<find_all>},
    {".findAll", "string, string|regex, int", with_pattern<find_all>},
    {"regex.extract", "string, string|regex", with_pattern<extract_matches>},
    {"regex.extractAll", "string, string|regex", with_pattern<extract_matches>},
    {"regex.replace", "string, string|regex, string", with_pattern<replace_matches>},
    {"regex.replace", "string, string|regex, string, int", with_pattern<replace_matches>},
});

}  // namespace

std::span<const Function> pattern_functions() { return kPatternFunctions; }

Result<Datum> compile_pattern(std::string_view text, Activation& activation) {
  KEELSON_CHECK(Evaluator::charge(activation, 50 + text.size()));
  KEELSON_TRY(expr::Regex regex, expr::Regex::compile(text));
  KEELSON_CHECK(Evaluator::charge(activation, 5 * regex.complexity()));
  return Datum(std::shared_ptr<const Opaque>(std::make_shared<Pattern>(std::move(regex))));
}

}  // namespace keelson::cel
