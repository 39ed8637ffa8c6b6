#include "keelson/api/protobuf.h"

#include <gtest/gtest.h>

#include "keelson/value/yaml.h"

namespace keelson::protobuf {
namespace {

Value sample_pod() {
  return parse_yaml(R"(
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {a: "", b: c}, creationTimestamp: "2026-01-02T03:04:05Z"}
spec:
  nodeName: one
  priority: -5
  automountServiceAccountToken: false
  volumes: [{name: scratch, emptyDir: {}}]
  containers:
    - {name: a, resources: {limits: {cpu: 100m}}, livenessProbe: {tcpSocket: {port: 0}}}
    - {name: b, resources: {}, readinessProbe: {tcpSocket: {port: http}}}
status: {}
)")
      .value();
}

std::string short_field(char tag, std::string_view bytes) {
  return std::string{tag, static_cast<char>(bytes.size())}.append(bytes);
}

TEST(Protobuf, DecodesWhatItEncodes) {
  const Decoded decoded = decode(encode(sample_pod()).value()).value();
  EXPECT_EQ(decoded.value, sample_pod());
  EXPECT_TRUE(decoded.is_whole);
}

TEST(Protobuf, DecodesOnlyTheOutline) {
  const Value outline =
      parse_yaml("spec: {containers: {name: true}, volumes: {emptyDir: true}}").value();
  EXPECT_EQ(decode(encode(sample_pod()).value(), {.outline = outline})->value, parse_yaml(R"(
apiVersion: v1
kind: Pod
spec: {containers: [{name: a}, {name: b}], volumes: [{emptyDir: {}}]})")
                                                                                   .value());
}

TEST(Protobuf, EncodesNothingThatItWouldChange) {
  for (const char* spec : {"{fromTheFuture: 1}", "{volumes: [{name: a, future: {}}]}",
                           "{nodeName: 1}", "{priority: 4294967296}", "{containers: {}}",
                           "{containers: [null]}", "{overhead: {cpu: 1}}", "[]"}) {
    EXPECT_FALSE(encode(sample_pod().with("spec", parse_yaml(spec).value()))) << spec;
  }
  EXPECT_FALSE(encode(sample_pod().with("apiVersion", "example.com/v1")));
}

TEST(Protobuf, TellsOfAnUnknownFieldOnlyWhereItMayBeWanted) {
  // A spec with a nodeName, and then field 200.
  const std::string pod = short_field('\x12', short_field('\x52', "one") + "\xC0\x0C\x01");
  const auto is_whole = [&](std::string_view outline) {
    return decode_item({"v1", "Pod"}, pod, {.outline = parse_yaml(outline).value()})->is_whole;
  };
  EXPECT_FALSE(is_whole("null"));
  EXPECT_FALSE(is_whole("spec: true"));
  EXPECT_FALSE(is_whole("spec: {nodeName: true, fromTheFuture: true}"));
  EXPECT_TRUE(is_whole("spec: {nodeName: true}"));
  EXPECT_TRUE(is_whole("status: true"));
  EXPECT_FALSE(decode_item({"v1", "Pod"}, pod.substr(0, 4)));
}

TEST(Protobuf, AListThatIsCutShortIsNoList) {
  const std::string list =
      std::string("k8s\0", 4) +
      short_field('\x12', short_field('\x0A', short_field('\x12', "9")) + short_field('\x12', "a") +
                              short_field('\x12', "b"));
  Splitter splitter(Splitter::Shape::list);
  std::string items;
  for (const char& byte : list) {
    EXPECT_FALSE(splitter.list_metadata());
    splitter.feed({&byte, 1});
    items += splitter.next().value();
  }
  EXPECT_EQ(items, "ab");
  EXPECT_EQ(splitter.list_metadata().value(), Value::map({{"resourceVersion", "9"}}));
}

}  // namespace
}  // namespace keelson::protobuf
