#include "apps/proxy/fleet/unwrap.h"

#include <gtest/gtest.h>

#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/fleet/members/origin.h"

namespace keelson::proxy::fleet {
namespace {

// Karmada's text for {"a":"12","b":"90"}.
constexpr std::string_view kVector = "eyJhIjoiMTIiLCJiIjoiOTAifQ";

std::string filled(std::string text) {
  for (const auto& [mark, word] : {std::pair<std::string_view, std::string_view>("VECTOR", kVector),
                                   {"ORIGIN", kOriginAnnotation}}) {
    while (text.contains(mark)) text.replace(text.find(mark), mark.size(), word);
  }
  return text;
}

Result<std::string> unwrapped(const std::string& type, std::string body,
                              std::string_view cluster = "a") {
  http::Request request{.headers = {{"content-type", "application/" + type}},
                        .body = std::move(body)};
  KEELSON_CHECK(unwrap(request, {cluster, true}));
  return request.body;
}

std::string field(unsigned number, const std::string& bytes) {
  std::string out(1, static_cast<char>((number << 3U) | 2U));
  if (bytes.size() > 127) out += static_cast<char>(bytes.size() | 0x80U);
  out += static_cast<char>(bytes.size() > 127 ? bytes.size() >> 7U : bytes.size());
  return out + bytes;
}

std::string enveloped(const std::string& kind, const std::string& message) {
  return std::string("k8s\0", 4) + field(1, field(2, kind)) + field(2, message);
}

TEST(Origin, VectorsAndTokensHaveKarmadasForm) {
  const VersionVector versions = {{"b", 90}, {"a", 12}};
  EXPECT_EQ(vector_text(versions), kVector);
  EXPECT_EQ(parse_vector(kVector).value(), versions);
  EXPECT_EQ(PageToken::parse(PageToken{versions, "b", "x"}.text()).value().within, "x");
  EXPECT_FALSE(PageToken::parse(PageToken{versions, "c", ""}.text()));
  for (const char* junk : {"12", "!", "W10", "eyJhIjoxMn0", "eyJhIjoiLTEifQ", "eyJcIiI6IjEifQ"}) {
    EXPECT_FALSE(parse_vector(junk)) << junk;
  }
}

TEST(Unwrap, TakesTheMergedViewsMarksOutOfEveryForm) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"json", R"({"metadata":{"resourceVersion":"VECTOR","annotations":{"ORIGIN":"a","k":"v"}}})",
       "{metadata: {resourceVersion: '12', annotations: {k: v}}}"},
      {"merge-patch+json", R"({"metadata":{"annotations":{"ORIGIN":null}}})", "{metadata: {}}"},
      {"apply-patch+yaml", "metadata:\r\n  resourceVersion: VECTOR\r\n",
       "{metadata: {resourceVersion: '12'}}"},
      {"json", R"({"preconditions":{"resourceVersion":"VECTOR"}})",
       "{preconditions: {resourceVersion: '12'}}"},
      {"json", R"({"deleteOptions":{"preconditions":{"resourceVersion":"VECTOR"}}})",
       "{deleteOptions: {preconditions: {resourceVersion: '12'}}}"},
      {"json-patch+json",
       R"([{"op":"test","path":"/metadata/resourceVersion","value":"VECTOR"},
           {"op":"remove","path":"/metadata/annotations/resource.karmada.io~1cached-from-cluster"},
           {"op":"add","path":"/metadata/annotations","value":{"ORIGIN":"a"}}])",
       "[{op: test, path: /metadata/resourceVersion, value: '12'}, {op: add, path: "
       "/metadata/annotations, value: {}}]"},
      {"json",
       R"({"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":
           "{\"metadata\":{\"annotations\":{\"ORIGIN\":\"a\"},\"resourceVersion\":\"VECTOR\"}}"}}})",
       R"({metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration:
           "{\"metadata\":{\"annotations\":{}}}\n"}}})"},
  };
  for (const auto& [type, body, expected] : cases) {
    EXPECT_EQ(parse_json(unwrapped(type, filled(body)).value()).value(),
              parse_yaml(expected).value());
  }
  const std::string plain =
      filled(R"({ "metadata": {"resourceVersion": "7"}, "data": {"ORIGIN": "VECTOR"} })");
  EXPECT_EQ(unwrapped("json", plain).value(), plain);
  http::Request removal{.target = filled("/x?dryRun=All&resourceVersion=VECTOR")};
  ASSERT_TRUE(unwrap(removal, {"b"}));
  EXPECT_EQ(removal.target, "/x?dryRun=All&resourceVersion=90");
}

TEST(Unwrap, EditsProtobuf) {
  const std::string type = "vnd.kubernetes.protobuf";
  const std::string name = field(1, std::string(100, 'n')) + "\x38\x05";
  const std::string other = field(12, field(1, "k") + field(2, "v"));
  const std::string origin = field(12, field(1, filled("ORIGIN")) + field(2, "a"));
  const std::string given =
      enveloped("Pod", field(1, name + field(6, filled("VECTOR")) + origin + other));
  EXPECT_EQ(unwrapped(type, given).value(),
            enveloped("Pod", field(1, name + field(6, "12") + other)));
  EXPECT_EQ(
      unwrapped(type, enveloped("DeleteOptions", field(2, field(2, filled("VECTOR"))))).value(),
      enveloped("DeleteOptions", field(2, field(2, "12"))));
  EXPECT_FALSE(unwrapped(type, given.substr(0, given.size() - 1)));
}

TEST(Unwrap, RefusesWhatWasReadElsewhere) {
  EXPECT_EQ(
      unwrapped("json", filled(R"({"metadata":{"resourceVersion":"VECTOR"}})"), "c").error().code(),
      409);
  EXPECT_EQ(
      unwrapped("json", filled(R"({"metadata":{"annotations":{"ORIGIN":"b"}}})")).error().code(),
      409);
  EXPECT_EQ(unwrapped("cbor", filled("\xd9VECTOR")).error().code(), 415);
  EXPECT_FALSE(unwrapped("json", R"({"metadata":{"resourceVersion":"junk"}})"));
}

}  // namespace
}  // namespace keelson::proxy::fleet
