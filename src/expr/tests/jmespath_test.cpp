#include "keelson/expr/jmespath.h"

#include "src/expr/tests/conformance.h"

namespace keelson::jmespath {
namespace {

Result<Value> search(std::string_view text, const Value& document) {
  KEELSON_TRY(const auto expression, Expression::compile(text));
  return expression.evaluate(document);
}

std::string outcome_of(const Result<Value>& result) {
  return result ? to_json(*result) : result.error().message();
}

std::string repeated(std::string_view text, std::size_t count) {
  std::string out;
  while (count-- > 0) out += text;
  return out;
}

// Kyverno departs from the cases in two ways. An expression that ends on a missing key is an
// "Unknown key" error and not null, because variable substitution must tell the two apart: those
// cases are counted here. And its own `sum` replaces the standard one and refuses an empty list,
// which the tests of Kyverno's functions cover.
TEST_F(Conformance, JmesPath) {
  std::size_t cases = 0;
  std::size_t unknown_keys = 0;
  for (const char* file :
       {"basic", "boolean", "current", "escape", "filters", "functions", "identifiers", "indices",
        "literal", "multiselect", "ormatch", "pipe", "slice", "syntax", "unicode", "wildcard"}) {
    const Value groups = load("jmespath", file);
    for (const Value& group : groups.items()) {
      for (const Value& test : group["cases"].items()) {
        ++cases;
        const auto result = search(test["expression"].as_string(), group["given"]);
        if (test.contains("error")) {
          EXPECT_FALSE(result) << test;
        } else if (!result && result.error().reason() == kUnknownKey && test["result"].is_null()) {
          ++unknown_keys;
        } else {
          EXPECT_TRUE(result && *result == test["result"])
              << test << " gave " << outcome_of(result);
        }
      }
    }
  }
  EXPECT_EQ(cases, 862);
  EXPECT_EQ(unknown_keys, 18);
}

// Each outcome is that of `kyverno jp query` 1.17.1.
TEST(JmesPath, FollowsKyvernosDialect) {
  const Value document = *parse_json(R"({"a": {"b": 1}, "n": null, "l": [{"x": 1}, {"y": 2}]})");
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"a.x.y", R"(Unknown key "x" in path)"},
      {"a && x", R"(Unknown key "x" in path)"},
      {"a.x[0]", R"(Unknown key "x" in path)"},
      {"n.x", "null"},
      {"a.x || 'else'", R"("else")"},
      {"n || x", "null"},
      {"a | x", "null"},
      {"l[*].x", "[1]"},
      {"[x, a.b]", "[null,1]"},
      {"length(n)[]", "null"},
      {"'a' < 'b'", "null"},
      {"to_string(['<&>'])", R"("[\"\\u003c\\u0026\\u003e\"]")"},
      {"length(x)",
       R"(Invalid type for: <nil>, expected: []jmespath.JpType{"string", "array", "object"})"},
      {"abs(l)", R"(Invalid type for: [map[x:1] map[y:2]], expected: []jmespath.JpType{"number"})"},
      {"a || nothing()", R"({"b":1})"},
      {"nothing()", "unknown function: nothing"},
      {"a.[b", "SyntaxError: Expected tComma, received: tEOF"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(outcome_of(search(text, document)), expected) << text;
  }
}

TEST(JmesPath, StopsAtItsLimits) {
  const std::string wide = "[@,@,@,@,@,@,@,@,@,@]";
  const std::string many = repeated(wide + "[] | ", 5);
  for (const std::string& text :
       {repeated(" ", kMaxLength) + "a", repeated("(", 5000) + "a", repeated("!", 5000) + "a",
        "a" + repeated(".a", 5000), repeated("[", 5000), repeated("a[*].", 5000) + "a",
        repeated(wide + " | ", 30) + "@", "(" + repeated(wide + " | ", 30) + "@)[]",
        many + repeated("reverse(", 150) + "@" + repeated(")", 150)}) {
    const auto result = search(text, "some text");
    ASSERT_FALSE(result) << text.substr(0, 60);
    EXPECT_EQ(result.error().reason(), kLimitExceeded) << result.error().message();
  }
}

class CountingRoot : public Root {
 public:
  Result<const Value*> find(std::string_view name) override {
    asked += name;
    if (name == "broken") return fail("cannot load");
    return document.find(name);
  }
  Result<Value> whole() override { return document; }

  Value document = Value::map({{"a", 1}, {"b", 2}});
  std::string asked;
};

TEST(JmesPath, AsksALazyRootOnlyForWhatItNeeds) {
  CountingRoot root;
  const auto evaluate = [&](std::string_view text) {
    return outcome_of(Expression::compile(text)->evaluate(root));
  };
  EXPECT_EQ(evaluate("c || a || b"), "1");
  EXPECT_EQ(root.asked, "ca");
  EXPECT_EQ(evaluate("keys(@)"), R"(["a","b"])");
  EXPECT_EQ(evaluate("broken[] || a"), "cannot load");
}

TEST(JmesPath, TellsWhatItReadsAndWhichCallsMustFail) {
  const auto expression =
      Expression::compile("a.b.[c, d[0].e] | sort_by(@, &f) || length(g.h, 'x')");
  EXPECT_EQ(expression->reads(), (std::vector<Expression::Path>{{"a", "b", "c"}, {"a", "b", "d"}}));
  EXPECT_EQ(expression->check().error().message(), "length: incorrect number of args");
  EXPECT_EQ(Expression::compile("a # b").error().code(), 2);
}

}  // namespace
}  // namespace keelson::jmespath
