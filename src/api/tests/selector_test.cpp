#include "keelson/api/selector.h"

#include <gtest/gtest.h>

#include "keelson/api/names.h"
#include "keelson/value/yaml.h"

namespace keelson {
namespace {

TEST(LabelSelector, MatchesByEveryOperator) {
  const Value labels = Value::map({{"tier", "web"}, {"a.io/size", "5"}, {"empty", ""}});
  for (const char* text : {"", " ", "tier", "!other", "tier=web", "tier == web", "other!=web",
                           "empty=", "tier in (db, web)", "other notin (a)", "empty in ()",
                           "a.io/size>4,a.io/size<6"}) {
    EXPECT_TRUE(LabelSelector::parse(text).value().matches(labels)) << text;
  }
  for (const char* text : {"other", "!tier", "tier=db", "tier!=web", "other=", "tier notin (web)",
                           "a.io/size>5", "tier<5", "other<5", "tier,other"}) {
    EXPECT_FALSE(LabelSelector::parse(text).value().matches(labels)) << text;
  }
}

TEST(LabelSelector, RefusesBadText) {
  for (const char* text : {",", "a,", "a b", "=b", "!a=b", "a=b=c", "a in b", "a in (b",
                           "a in (b c)", "a>b", "a>", "-a", "a=*", "a/b/c"}) {
    EXPECT_FALSE(LabelSelector::parse(text)) << text;
  }
  EXPECT_EQ(LabelSelector::parse("a is b").error().message(),
            R"(label selector "a is b": expected =, !=, <, >, in or notin at "is b")");
}

TEST(LabelSelector, EqualSelectorsGiveEqualText) {
  const auto selector = LabelSelector::from_value(*parse_yaml(R"(
matchLabels: {b: c}
matchExpressions:
- {key: d, operator: DoesNotExist}
- {key: a, operator: NotIn, values: [z, x, z]})"));
  EXPECT_EQ(selector.value().text(), "a notin (x,z),b=c,!d");
  EXPECT_EQ(LabelSelector::parse("!d,b in (c),b==c,a notin (z,x)").value().text(),
            selector->text());
}

TEST(LabelSelector, AMisshapenValueNeverSelectsEverything) {
  for (const char* text :
       {"app: web", "[a]", "matchLabels: a", "matchLabels: {a: 1}", "matchLabels: {a: '*'}",
        "matchExpressions: {key: a}", "matchExpressions: [{key: a, operator: In}]",
        "matchExpressions: [{key: a, operator: Exists, values: [b]}]",
        "matchExpressions: [{key: a, operator: in, values: [b]}]"}) {
    EXPECT_FALSE(LabelSelector::from_value(*parse_yaml(text))) << text;
  }
}

TEST(FieldSelector, ReadsMatchesAndPrints) {
  const Value object = *parse_yaml(R"(spec: {name: 'a,b=\', replicas: 2, paused: true})");
  const auto selector =
      FieldSelector::parse(R"(spec.replicas==2,,spec.name=a\,b\=\\,spec.paused!=false,x.y=)");
  EXPECT_TRUE(selector.value().matches(object));
  EXPECT_EQ(selector->text(), R"(spec.name=a\,b\=\\,spec.paused!=false,spec.replicas=2,x.y=)");
  EXPECT_FALSE(FieldSelector::parse("spec.replicas!=2").value().matches(object));
  for (const char* text : {"a", "=b", "a=b=c", "a=b\\", "a=\\b"})
    EXPECT_FALSE(FieldSelector::parse(text)) << text;
}

TEST(Names, FollowKubernetesRules) {
  const auto kinds = [](const std::string& text) {
    return std::string(is_dns_label(text) ? "L" : "") + (is_dns_subdomain(text) ? "S" : "") +
           (is_qualified_name(text) ? "Q" : "") + (is_label_value(text) ? "V" : "") +
           (is_path_segment(text) ? "P" : "");
  };
  for (const auto& [text, expected] :
       std::initializer_list<std::pair<std::string, std::string>>{{"a-1", "LSQVP"},
                                                                  {"a.b", "SQVP"},
                                                                  {"a..b", "QVP"},
                                                                  {"A_b", "QVP"},
                                                                  {"a.io/B", "Q"},
                                                                  {"A/b", ""},
                                                                  {"/b", ""},
                                                                  {"a/", ""},
                                                                  {"", "V"},
                                                                  {"..", ""},
                                                                  {"a%", ""},
                                                                  {"-a", "P"},
                                                                  {"system:a", "P"},
                                                                  {std::string(63, 'a'), "LSQVP"},
                                                                  {std::string(64, 'a'), "SP"},
                                                                  {std::string(254, 'a'), "P"}}) {
    EXPECT_EQ(kinds(text), expected) << text;
  }
}

}  // namespace
}  // namespace keelson
