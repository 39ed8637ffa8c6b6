#include "keelson/expr/cel_types.h"

#include <gtest/gtest.h>

#include "keelson/expr/cel.h"

namespace keelson::cel {
namespace {

// The expression's type, or the first line of its error.
std::string checked_type(std::string_view text) {
  const Declarations declarations{
      .variables = Declarations::parse_types("object dyn; user User; a.b int"),
      .objects = {{"User", Declarations::parse_types("name string; groups list(string)")}},
      .mutation_types = true};
  const Result<Type> type = check_types(text, declarations);
  return type ? type->text() : type.error().message().substr(0, type.error().message().find('\n'));
}

TEST(CelTypes, AreWorkedOutOrRefused) {
  const std::vector<std::pair<std::string_view, std::string_view>> examples = {
      {"a.b + 1", "int"},
      {"object.a + 'b'", "string"},
      {"object.a + object.b", "dyn"},
      {"object.a ? 1 : object.b", "dyn"},
      {"[] + [1]", "list(int)"},
      {"[[], ['a']]", "list(list(string))"},
      {"user.?groups[0]", "optional_type(string)"},
      {"user.?name.optMap(n, size(n)).orValue(0)", "int"},
      {"user.groups.filter(g, g != '').sortBy(g, size(g))", "list(string)"},
      {"user.groups.transformMap(i, g, i > 0, size(g))", "map(int, int)"},
      {"cel.bind(user, 1, user < 2.0)", "bool"},
      {"object.a.map(c, JSONPatch{op: 'add', value: c})", "list(JSONPatch)"},
      {"math.least(1, 2, 3)", "int"},
      {"'%s %d'.format(['a', 1])", "string"},
      {"user != null", "bool"},
      {"user.name != null",
       "1:11: found no matching overload for '_!=_' applied to '(string, null_type)'"},
      {"1 == 1.0", "1:3: found no matching overload for '_==_' applied to '(int, double)'"},
      {"user.name.startsWith(1)",
       "1:11: found no matching overload for 'startsWith' applied to 'string.(int)'"},
      {"has(user.nope)", "1:10: undefined field 'nope'"},
      {"user.name.a", "1:11: type 'string' does not support field selection"},
      {"nope(1)", "1:1: undeclared reference to 'nope'"},
      {"true && 1", "1:9: expected type 'bool' but found 'int'"},
      {"[1].all(i, i)", "1:12: expected type 'bool' but found 'int'"},
      {"{'a': 'b', 'c': object}", "1:17: expected type 'string' but found 'dyn'"},
      {"[?1]", "1:3: expected type 'optional_type(int)' but found 'int'"},
      {"JSONPatch{path: 1}", "1:17: expected type 'string' but found 'int'"},
      {"duration('1d')", "1:10: invalid duration argument"},
      {"'%s%%'.format([])", "1:8: the format takes 1 arguments, not 0"},
  };
  for (const auto& [text, wanted] : examples) EXPECT_EQ(checked_type(text), wanted) << text;
}

TEST(CelTypes, ThatDoubleAtEachLevelAreGivenUp) {
  std::string text = "cel.bind(x, 1, ";
  for (int level = 0; level < 60; ++level) text += "cel.bind(x, {x: x}, ";
  text += "x" + std::string(61, ')');
  EXPECT_EQ(check_types(text, {}).error().reason(), kLimitExceeded);
}

}  // namespace
}  // namespace keelson::cel
