#include "src/client/json_scan.h"

#include <gtest/gtest.h>

namespace keelson::detail {
namespace {

Result<std::vector<std::string>> cut(JsonSplitter& splitter, std::string_view text,
                                     std::size_t size) {
  std::vector<std::string> objects;
  for (std::size_t at = 0; at < text.size(); at += size) {
    const std::string piece(text.substr(at, size));
    splitter.feed(piece);
    while (true) {
      KEELSON_TRY(const std::string_view object, splitter.next());
      if (object.empty()) break;
      objects.emplace_back(object);
    }
  }
  return objects;
}

TEST(JsonSplitter, FindsTheSameObjectsWhereverTheTextIsCut) {
  const std::vector<std::string> items = {R"({"a":"}]\"{","b":[{"items":[{}]}]})", "{}",
                                          R"({"c":"\\","d":"\\\"\\\\","e":""})"};
  const std::string list = fmt::format(
      R"({{"kind":"\"items\":[", "x":{{"items":[1]}},"items" : [ {}, {},{} ],"n":12}} )", items[0],
      items[1], items[2]);
  const std::string watch = fmt::format("{}\n{}{}\r\n", items[0], items[1], items[2]);
  for (std::size_t size = 1; size <= list.size(); ++size) {
    JsonSplitter of_list(JsonSplitter::Shape::list);
    EXPECT_EQ(cut(of_list, list, size).value(), items) << size;
    EXPECT_EQ(of_list.envelope(), R"({"kind":"\"items\":[","x":{"items":[1]},"items":[],"n":12})");
    JsonSplitter of_watch(JsonSplitter::Shape::watch);
    EXPECT_EQ(cut(of_watch, watch, size).value(), items) << size;
  }
}

TEST(JsonSplitter, RefusesWhatIsNotObjects) {
  for (const char* text : {"<html>", "[{}]", R"({"items":[1]})", R"({"items":["a"]})"}) {
    JsonSplitter splitter(JsonSplitter::Shape::list);
    EXPECT_FALSE(cut(splitter, text, 3)) << text;
  }
  JsonSplitter splitter(JsonSplitter::Shape::watch);
  EXPECT_FALSE(cut(splitter, "{}]", 3));
}

TEST(JsonSplitter, TakesAnObjectOf64MiBAndRefusesAnEndlessOne) {
  JsonSplitter splitter(JsonSplitter::Shape::watch);
  std::string text = R"({"a":")";
  text.resize((64U << 20U) - 2, 'x');
  EXPECT_EQ(cut(splitter, text + R"("})", 1U << 20U).value().at(0).size(), 64U << 20U);
  ASSERT_TRUE(cut(splitter, text, 1U << 20U));
  EXPECT_EQ(cut(splitter, "xxx", 3).error().message(),
            "an object is larger than the limit of 64 MiB");
}

TEST(JsonScan, CutsOutOnlyTheNamedMember) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"m":{"f":[{"f":"]"}],"z":1}})", R"({"m":{"z":1}})"},
      {R"({"f":1,"m":{"a":null,"f":null}})", R"({"f":1,"m":{"a":null}})"},
      {R"({ "m" : { "a":"\"f\":" , "f" : [] , "z":1 } })", R"({ "m" : { "a":"\"f\":" , "z":1 } })"},
      {R"({"m":{"f":{}}})", R"({"m":{}})"},
      {R"({"s":{"m":{"f":1}},"m":{"a":{"f":1}}})", R"({"s":{"m":{"f":1}},"m":{"a":{"f":1}}})"},
      {R"({"m":"f"})", R"({"m":"f"})"},
      {R"({"m":{")", R"({"m":{")"},
      {R"({"m")", R"({"m")"},
  };
  for (const auto& [text, expected] : cases) {
    std::string buffer;
    EXPECT_EQ(without_member(text, {"m", "f"}, buffer), expected);
  }
  EXPECT_EQ(member_text(R"({"o":{"a":1},"t":2})", {"o"}), R"({"a":1})");
}

}  // namespace
}  // namespace keelson::detail
