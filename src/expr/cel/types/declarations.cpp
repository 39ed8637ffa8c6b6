#include "keelson/base/text.h"
#include "keelson/expr/cel_types.h"
#include "keelson/expr/strings.h"

namespace keelson::cel {
namespace {

// Reads one type from the front of `rest`.
Type take_type(std::string_view& rest) {
  rest = trim(rest);
  Type type{.name = std::string(rest.substr(0, rest.find_first_of("(), ")))};
  rest.remove_prefix(type.name.size());
  if (!rest.starts_with('(')) return type;
  do {
    rest.remove_prefix(1);
    if (!rest.starts_with(')')) type.parameters.push_back(take_type(rest));
  } while (rest.starts_with(','));
  if (rest.starts_with(')')) rest.remove_prefix(1);
  return type;
}

}  // namespace

Type Type::parse(std::string_view text) { return take_type(text); }

std::string Type::text() const {
  if (parameters.empty()) return name;
  std::vector<std::string> texts;
  texts.reserve(parameters.size());
  for (const Type& parameter : parameters) texts.push_back(parameter.text());
  return fmt::format("{}({})", name, join(texts, ", "));
}

Declarations::Types Declarations::parse_types(std::string_view text) {
  Types types;
  for (std::string_view pair : split(text, ';')) {
    std::string name = take_type(pair).name;
    types.emplace(std::move(name), take_type(pair));
  }
  return types;
}

void Declarations::add_functions(std::string_view lines) {
  constexpr std::string_view kFor = " for ";
  for (const std::string_view line : split(trim(lines), '\n')) {
    const std::size_t end = line.find(kFor);
    const std::string_view choices =
        end == std::string_view::npos ? "$" : line.substr(end + kFor.size());
    for (const std::string_view choice : split(choices, ' ')) {
      const std::string chosen = expr::replace_text(line.substr(0, end), "$", choice).value();
      std::string_view rest = chosen;
      const Type call = take_type(rest);
      const Signature signature{call.parameters, take_type(rest)};
      for (const std::string_view name : split(call.name, '|')) functions.emplace(name, signature);
    }
  }
}

}  // namespace keelson::cel
