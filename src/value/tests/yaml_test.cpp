#include "keelson/value/yaml.h"

#include <gtest/gtest.h>

#include "keelson/value/json.h"

#include "src/value/tests/random_value.h"

namespace keelson {
namespace {

using YamlCases = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Each document as JSON after its line, or the error.
std::string read_stream(std::string_view text) {
  const auto documents = parse_yaml_documents({text, "f.yaml"});
  if (!documents) return documents.error().message();
  std::string out;
  for (const auto& [value, line] : *documents) out += fmt::format("{}:{};", line, to_json(value));
  return out;
}

std::string read_one(std::string_view text) {
  const auto value = parse_yaml(text);
  return value ? to_json(*value) : value.error().message();
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string out;
  for (; times > 0; --times) out += text;
  return out;
}

TEST(Yaml, ReadsScalarsAsKubernetesDoes) {
  for (const auto& [text, json] : YamlCases{
           {"[on, yes, y, TRUE, N, Off, oN, tRUE]",
            R"([true,true,true,true,false,false,"oN","tRUE"])"},
           {"[0644, 0o644, 089, 0x1F, -0x1f, 0b101, 1_000, 1e3, +5, 0]",
            "[420,420,89,31,-31,5,1000,1000,5,0]"},
           {"[1.0, .5, 5., -1.5e-3, 1e-999]", "[1,0.5,5,-0.0015,0]"},
           {"[9223372036854775807, -9223372036854775808]",
            "[9223372036854775807,-9223372036854775808]"},
           {"[1:30, 2001-01-01, 1.2.3, 0x, 1e, 12e3456, +, --1, inf, 100m]",
            R"(["1:30","2001-01-01","1.2.3","0x","1e","12e3456","+","--1","inf","100m"])"},
           {"[~, null, NULL, nULL, '~', \"on\", '1']", R"([null,null,null,"nULL","~","on","1"])"},
           {"[!!str 1, !!int '1', !!float 1, !!binary aGk=, !other 1]", R"(["1",1,1,"hi","1"])"},
           {"on: a\n0x10: b\n1.50: c\nempty:\n", R"({"1.5":"c","16":"b","empty":null,"true":"a"})"},
           {"a: 1\na: 2\n", R"({"a":2})"},
           {"a: |\n  1\n  2\nb: >-\n  on\n", R"({"a":"1\n2\n","b":"on"})"},
           {"# only a comment\n", "null"},
           {"", "null"}}) {
    EXPECT_EQ(read_one(text), json) << text;
  }
}

TEST(Yaml, AppliesAnchorsAndMergesInOrder) {
  const std::string anchors = "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: ";
  for (const auto& [text, json] : YamlCases{{"*a", R"({"p":1,"q":1})"},
                                            {"{<<: *a, p: 3}", R"({"p":3,"q":1})"},
                                            {"{p: 3, <<: *a}", R"({"p":1,"q":1})"},
                                            {"{<<: [*a, *b]}", R"({"p":1,"q":1,"r":2})"},
                                            {"{'<<': 1}", R"({"<<":1})"}}) {
    EXPECT_EQ(to_json(parse_yaml(anchors + std::string(text)).value()["c"]), json) << text;
  }
}

TEST(Yaml, ReadsStreamsAsPeopleSaveThem) {
  using namespace std::string_view_literals;
  for (const auto& [text, documents] : YamlCases{
           {"---\n# none\n---\na: 1\n--- # two\n\nb: 2\n...\n---\nnull\n---",
            R"(4:{"a":1};7:{"b":2};)"},
           {"a: |\r\n  x\r\n---\r\nb: 2\r\n", R"(1:{"a":"x\n"};4:{"b":2};)"},
           {"a: 1\r---\rb: 2\r", R"(1:{"a":1};3:{"b":2};)"},
           {"\xEF\xBB\xBF---\na: 1\n---\n\xEF\xBB\xBFz: 2\n", R"(2:{"a":1};4:{"z":2};)"},
           {"\xFF\xFEz\0:\0 \0y\0\r\0\n\0"sv, R"(1:{"z":true};)"},
           {"\xFE\xFF\0z\0:\0 \0y"sv, R"(1:{"z":true};)"},
           {"%YAML 1.1\n---\na: 1\n---x: 2\n", R"(3:{"---x":2,"a":1};)"},
           {"\n{\"a\":\t\"}\\\"\"}\n{\"b\":\n2}{\"c\":3}", R"(2:{"a":"}\""};3:{"b":2};4:{"c":3};)"},
           {R"({"a":"\ud83d\ude00"})", R"(1:{"a":"😀"};)"},
           {"{a: 1} # flow\n---\n[b]", R"(1:{"a":1};3:["b"];)"}}) {
    EXPECT_EQ(read_stream(text), documents) << text;
  }
}

TEST(Yaml, ErrorsNameTheLineAndNeverTheText) {
  for (const auto& [text, message] : YamlCases{
           {"a: 1\n---\nb: hunter2\nc: d: e\n", "f.yaml:4: mapping values are not allowed"},
           {"a:\n\tb: hunter2\n", "indent with spaces"},
           {"a: 1\nb: \"hunter2\n", "quoted scalar that begins on line 2"},
           {"a:\u00A0hunter2\nb: 1\n", "no-break space"},
           {"a: 1\nb: .inf\n", "f.yaml:2: JSON has no infinity"},
           {"a: 1\nb: *hunter2\n", "f.yaml:2: an alias names no anchor"},
           {"a: &a [*a]\n", "f.yaml:1: an alias names no anchor"},
           {"a: 1\nb: {{ hunter2 }}\n", "f.yaml:2: a key is a map"},
           {"~: hunter2\n", "f.yaml:1: a key is null"},
           {"<<: hunter2\n", "f.yaml:1: << merges only"},
           {"a: !!int hunter2\n", "f.yaml:1: a value does not fit its tag !!int"},
           {"a: 1\nb: hunter2\xE9\n\n\n", "f.yaml:2: invalid trailing UTF-8"},
           {"{\"a\":1}\n{\"b\":1}\n{\"c\":[\"hunter2\"}", "f.yaml:3: did not find expected"}}) {
    EXPECT_TRUE(read_stream(text).contains(message)) << read_stream(text);
    EXPECT_FALSE(read_stream(text).contains("hunter2"));
  }
  EXPECT_EQ(read_one("a: 1\n---\nb: 2"),
            "line 3: a second document begins, where only one is expected");
}

TEST(Yaml, SaysToQuoteWhatOnlyKubectlReads) {
  for (const std::string_view value :
       {"[hunter2::]", "{a: hunter2:}", "[hunter2:, b]", "{hunter2:}", "[{{a: hunter2:}}]",
        "!hunter2,", "!hunter2[1]", "!![hunter2", R"("hunter2\'s")"}) {
    const std::string message = read_stream(fmt::format("a: 1\n---\nb: {}\n", value));
    EXPECT_TRUE(message.starts_with("f.yaml:3: ") && message.contains(" quote ")) << message;
    EXPECT_FALSE(message.contains("hunter2")) << message;
  }
  EXPECT_EQ(read_one(R"(["fd00::", fd00::1, a:b])"), R"(["fd00::","fd00::1","a:b"])");
}

TEST(Yaml, RefusesWhatPassesItsLimits) {
  EXPECT_EQ(parse_yaml(repeated("- ", kMaxDepth) + "a").value().depth(), kMaxDepth);
  for (const std::string& text :
       {repeated("- ", kMaxDepth + 1), repeated("[", 1'000'000), repeated("{a: ", 1'000'000),
        "- &a " + repeated("[", 300) + repeated("]", 300) + "\n- " + repeated("[", 300) + "*a"}) {
    EXPECT_TRUE(read_one(text).contains("nested more than 512")) << read_one(text);
  }
  std::string bomb = "k0: &a0 [x, x]\n";
  for (int level = 1; level < 60; ++level) {
    bomb += fmt::format("k{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  }
  EXPECT_TRUE(read_one(bomb).contains("aliases expand the document by more than 16 MiB"));
  EXPECT_TRUE(read_one(repeated("%TAG !a! b\n", 101) + "---\na").contains("%TAG directives"));
}

TEST(Yaml, AliasesMayAddTenTimesALargeFile) {
  const std::string anchor = "[&a " + std::string(2U << 20U, 'x');
  EXPECT_EQ(parse_yaml(anchor + repeated(", *a", 9) + "]").value().size(), 10U);
  EXPECT_TRUE(read_one(anchor + repeated(", *a", 10'000) + "]").contains("more than 20 MiB"));
}

TEST(Yaml, SplitsAtDocumentMarkers) {
  const auto pieces = split_yaml({"a: |\n  ---\n---\nb: 1\n----: 2\n--- c\n", "f", 10});
  ASSERT_EQ(pieces.size(), 3U);
  EXPECT_EQ(pieces[1].text, "---\nb: 1\n----: 2\n");
  EXPECT_EQ(pieces[1].first_line, 12U);
  EXPECT_EQ(pieces[2].first_line, 15U);
}

TEST(Yaml, FindsTheLineOfAPath) {
  const YamlSource yaml{
      "spec: 1\n---\n# c\nkind: a\nspec:\n  rules:\n  - {name: [a]}\n  - b: 1\n    name: c\n"};
  using Path = std::vector<std::string>;
  EXPECT_EQ(find_yaml_line(yaml, 4, Path{"spec", "rules", "1", "name"}), 9U);
  EXPECT_EQ(find_yaml_line(yaml, 4, Path{"spec", "rules", "2", "name"}), 6U);
  EXPECT_EQ(find_yaml_line(yaml, 4, Path{"other"}), 4U);
  EXPECT_EQ(find_yaml_line({"{\"a\":1}\n{\"b\":1,\n\"a\":2}"}, 2, Path{"a"}), 3U);
}

TEST(Yaml, PrintsAsKubectlDoes) {
  const auto value =
      parse_json(R"({"a10":[1,1.5,1234567.5,{"b":[],"c":{}}],"a9":null,"B":"x\ny\n\n",
      "_":["on","1:30","2001-01-01","2001-01-01T00:00:00Z","","*","a: b","1.2.3","é"]})");
  EXPECT_EQ(to_yaml(*value), R"(_:
- "on"
- "1:30"
- "2001-01-01"
- "2001-01-01T00:00:00Z"
- ""
- '*'
- 'a: b'
- 1.2.3
- é
B: |+
  x
  y

a9: null
a10:
- 1
- 1.5
- 1.2345675e+06
- b: []
  c: {}
)");
}

TEST(Yaml, WhatItPrintsReadsBackEqual) {
  RandomValues random(1 + GTEST_FLAG_GET(random_seed));
  for (int round = 0; round < 3000; ++round) {
    const Value value = random.value(3);
    const auto read = parse_yaml(to_yaml(value));
    ASSERT_TRUE(read) << read.error().message() << "\n" << to_yaml(value);
    ASSERT_EQ(*read, value) << to_yaml(value);
  }
  EXPECT_EQ(parse_yaml(to_yaml("\xFF\xFE")).value(), Value("\xFF\xFE"));
}

}  // namespace
}  // namespace keelson
