#include "keelson/expr/cel.h"

#include <gtest/gtest.h>

#include "keelson/value/json.h"

namespace keelson::cel {
namespace {

class Client final : public Opaque {
 public:
  std::string_view type_name() const override { return "test.Client"; }
};

// `object`, a `client`, and `variables.a` and so on, each worked out when it is first read.
class Host final : public Activation {
 public:
  explicit Host(const std::vector<std::string>& definitions = {}) {
    for (const std::string& definition : definitions) {
      programs_.push_back(Program::compile(definition, environment).value());
      environment.variables.push_back(
          fmt::format("variables.{:c}", static_cast<char>('a' + programs_.size() - 1)));
    }
    results_.resize(programs_.size());
  }

  Result<Datum> variable(std::size_t index) override {
    if (index == 0) return Datum(object_);
    if (index == 1) return Datum(std::shared_ptr<const Opaque>(std::make_shared<Client>()));
    auto& result = results_[index - 2];
    if (!result) result = programs_[index - 2].evaluate(*this);
    return *result;
  }

  // The result as JSON, or the error.
  std::string run(std::string_view text) {
    const auto program = Program::compile(text, environment);
    const auto result = program ? program->evaluate(*this) : program.error();
    const auto json = result ? result->to_json() : result.error();
    return json ? to_json(*json) : json.error().message();
  }

  Environment environment{
      .variables = {"object", "client"},
      .functions = {{".Get", "test.Client, string...", get, false},
                    {"clock.tick", "", tick, false},
                    {"size", "null_type",
                     [](const Call&) -> Result<Datum> { return Datum(Value(0)); }}},
      .mutation_types = true};
  int ticks = 0;

 private:
  static Result<Datum> get(const Call& call) {
    if (call.text(1) == "slow") return Error("not loaded yet", kNotLoaded);
    if (call.text(1) == "gone") return Error("not found", "NotFound");
    return Datum(call.arguments.size() - 1);
  }
  static Result<Datum> tick(const Call& call) {
    return Datum(++static_cast<Host*>(call.activation)->ticks);
  }

  Value object_ =
      parse_json(R"({"spec": {"items": [1, 2], "none": null}, "namespace": "a"})").value();
  std::vector<Program> programs_;
  std::vector<std::optional<Result<Datum>>> results_;
};

std::string repeated(std::string_view text, std::size_t count) {
  std::string out;
  while (count-- > 0) out += text;
  return out;
}

void expect_outcomes(Host& host,
                     const std::vector<std::pair<std::string, std::string_view>>& cases) {
  for (const auto& [text, expected] : cases) {
    const std::string outcome = host.run(text);
    EXPECT_TRUE(outcome.starts_with(expected))
        << text.substr(0, 200) << " gave " << outcome.substr(0, 200);
  }
}

TEST(Cel, CompileErrorsPointAtTheFault) {
  Host host({"1"});
  expect_outcomes(
      host,
      {
          {"true &&\r\n  'é' == objct\r\n",
           "2:10: undeclared reference to 'objct'\n |   'é' == objct\n |          ^"},
          {"", "1:1: expected a value, but found the end"},
          {"(1 +\n", "1:5: expected a value"},
          {"1 2", "1:3: expected an operator or the end"},
          {"a = 1", R"(1:3: unexpected character "=")"},
          {"'abc", "1:1: the string does not end"},
          {R"('\d')", "1:2: invalid escape"},
          {"9223372036854775808", "1:1: the number is out of range"},
          {"namespace", R"(1:1: "namespace" is a reserved word)"},
          {"false && variables.b", "1:20: undeclared reference to 'variables.b'"},
          {"http.Get('a')", "1:1: undeclared reference to 'http'"},
          {"object.nope()", "1:8: undeclared reference to the function 'object.nope'"},
          {"'a'.startsWith()", "1:5: found no matching overload for 'startsWith' with 0 arguments"},
          {"object.matches('(')", "1:16: error parsing regexp"},
          {"has(object)", "1:5: has() takes a field"},
          {"[1].all(1, true)", "1:9: all() needs a variable's name"},
          {"[1].all(x, true) && x", "1:21: undeclared reference to 'x'"},
          {"Pod{}", "1:4: undeclared reference to the type 'Pod'"},
          {"JSONPatch{to: 1}", "1:11: JSONPatch has no field 'to'"},
      });
  EXPECT_FALSE(Program::compile("Object{}"));
}

TEST(Cel, ReadsJsonAndBuildsIt) {
  Host host;
  expect_outcomes(
      host, {
                {"object.namespace", R"("a")"},
                {"object.spec.missing", "no such key: missing"},
                {"[has(object.spec.none), has(object.spec.none.a), object.?a.b.orValue(1)]",
                 "[true,false,1]"},
                {"has(object.a.b)", "no such key: a"},
                {"object.spec.items[2]", "index out of bounds: 2"},
                {"object.spec.items.orValue([]) + [3]", "[1,2,3]"},
                {"object.namespace + 1", "no such overload: string + int"},
                {"Object{spec: Object.spec{a: 1u, ?b: object.?b, c: b'c', d: duration('1m')}}",
                 R"({"spec":{"a":1,"c":"Yw==","d":"60s"}})"},
                {"[JSONPatch{op: 'remove', path: '/' + jsonpatch.escapeKey('a/~')}]",
                 R"([{"op":"remove","path":"/a~1~0"}])"},
                {"{1: 2}", "a key of type int has no JSON form"},
                {"[1.0 / 0.0]", "this double has no JSON form"},
                {"timestamp(0).getHours('../../../etc/localtime')", "unknown time zone"},
            });
  const auto spec = Program::compile("object.spec", host.environment).value();
  EXPECT_TRUE(spec.evaluate(host)->json()->shares_node_with((*host.variable(0)->json())["spec"]));
  EXPECT_TRUE(spec.reads(0));
  EXPECT_FALSE(spec.reads(1));
}

// Kubernetes 1.34 does not allow these in new expressions, so the cluster test cannot try them.
TEST(Cel, HasTheListExtensions) {
  Host host;
  expect_outcomes(
      host, {
                {"[[3, 1, 3].sort(), [3, 1, 3].distinct(), [1, 2].reverse(), lists.range(2)]",
                 "[[1,3,3],[3,1],[2,1],[0,1]]"},
                {"['bb', 'a', 'ccc'].sortBy(s, -s.size())", R"(["ccc","bb","a"])"},
                {"[[1, 2, 3].slice(1, 2), [[1], [[2]]].flatten(), [[1], [[2]]].flatten(2)]",
                 "[[2],[1,[2]],[1,2]]"},
                {"[1, 1u, 1.0, [1], [1u], ip('::1'), ip('::2'), ip('::1')].distinct().size()", "4"},
                {"[1, 'a'].sort()", "list elements must have the same type"},
                {"[1].slice(0, 2)", "cannot slice(0, 2), list is length 1"},
                {"[1].flatten(-1)", "level must be non-negative"},
            });
}

TEST(Cel, LazyVariablesRunOnceAndOnlyWhenRead) {
  Host host({"clock.tick()", "variables.a + variables.a", "clock.tick() / 0"});
  EXPECT_EQ(host.run("true || variables.c"), "true");
  EXPECT_EQ(host.ticks, 0);
  EXPECT_EQ(host.run("[variables.b, variables.?a.value(), has(variables.a)]"), "[2,1,true]");
  EXPECT_EQ(host.ticks, 1);
  EXPECT_EQ(host.run("variables.c"), "division by zero");
  EXPECT_EQ(host.run("[{'a': 7}].map(variables, variables.a)"), "[7]");
}

TEST(Cel, NothingAbsorbsWhatIsNotLoaded) {
  Host host({"client.Get('slow')"});
  expect_outcomes(host,
                  {
                      {"[client.Get('a', 'b', 'c', 'd'), size(null), size('ab')]", "[4,0,2]"},
                      {"object.Get('a')", "no such overload: Get(map, string)"},
                      {"client.Get('gone') || true", "true"},
                      {"true || client.Get('slow')", "true"},
                      {"client.Get('slow') || true", "not loaded yet"},
                      {"1 / 0 == 1 && variables.a && false", "not loaded yet"},
                      {"['gone', 'slow', 'a'].exists(n, client.Get(n) == 1)", "not loaded yet"},
                      {"variables.a.?b.orValue(1)", "not loaded yet"},
                  });
}

TEST(Cel, StaysWithinItsLimits) {
  for (const std::string& deep :
       {repeated("(", 300), repeated("[", 300), repeated("1 + ", 300) + "1",
        "object" + repeated(".a", 300), repeated("true ? 1 : ", 300)}) {
    EXPECT_TRUE(Host().run(deep).contains("nests deeper than 250 levels")) << deep;
  }
  const std::string nested = repeated("[", 200) + "{}" + repeated("]", 200);
  const std::string wrapped = repeated("optional.of(", 200) + "{}" + repeated(")", 200);
  for (const std::string& wrapper : {nested, wrapped}) {
    Host host({fmt::format(fmt::runtime(wrapper), "1"),
               fmt::format(fmt::runtime(wrapper), "variables.a"),
               fmt::format(fmt::runtime(wrapper), "variables.b")});
    EXPECT_EQ(host.run("variables.c == 1"), "a value would nest deeper than 512 levels");
  }
  Host host;
  expect_outcomes(host, {
                            {repeated(" ", kMaxLength) + "1", "1:1: the expression is longer than"},
                            {repeated("object.a || ", 5000) + "true", "true"},
                            {repeated("(", 240) + "1" + repeated(")", 240), "1"},
                            {"cel.bind(l, lists.range(9999), l.all(a, l.all(b, l == l))) || true",
                             "the expression exceeded its cost limit"},
                            {"cel.bind(x, [1], " + repeated("cel.bind(x, [x, x], ", 60) + "x == x" +
                                 repeated(")", 61),
                             "a value would be larger"},
                            {"lists.range(9223372036854775807)", "a value would be larger"},
                            {"lists.range(50000).distinct().size()", "50000"},
                        });
}

}  // namespace
}  // namespace keelson::cel
