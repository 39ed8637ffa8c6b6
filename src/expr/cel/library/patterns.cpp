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

constexpr auto kPatternFunctions = std::to_array<Function>({
    {"matches", "string, string|regex", with_pattern<matches>},
    {".matches", "string, string|regex", with_pattern<matches>},
    {".find", "string, string|regex", with_pattern<find_first>},
    {".findAll", "string, string|regex", with_pattern<find_all>},
    {".findAll", "string, string|regex, int", with_pattern<find_all>},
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
