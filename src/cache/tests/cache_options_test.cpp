#include <gtest/gtest.h>

#include <array>

#include "keelson/cache/cache.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson {
namespace {

Object pod_to_mask() {
  return Object(parse_yaml(R"(
apiVersion: v1
kind: Pod
metadata:
  {name: a, namespace: shop, uid: u, resourceVersion: "7", finalizers: [other.io/keep, mine],
   labels: {app: web, example.com/zone: east}, managedFields: [{manager: m}]}
spec: {nodeName: node, containers: [{name: c, image: i}, {name: d, image: j}]}
status: {conditions: [{type: Ready, status: "True", reason: r}, {type: Other, status: "False"}]}
)")
                    .value());
}

bool mask_covers(const FieldMask& mask, const std::vector<std::string_view>& path) {
  return mask.covers(path);
}

TEST(FieldMask, KeepsTheShapeOfTheApiAndTheIdentity) {
  const FieldMask mask{"spec.containers.image", "status.conditions[type=Ready].status",
                       "metadata.labels[example.com/zone]", "spec.missing.field"};
  EXPECT_EQ(mask.select(pod_to_mask()).value(), parse_yaml(R"(
apiVersion: v1
kind: Pod
metadata:
  {name: a, namespace: shop, uid: u, resourceVersion: "7", finalizers: [other.io/keep, mine],
   labels: {example.com/zone: east}}
spec: {containers: [{image: i}, {image: j}]}
status: {conditions: [{type: Ready, status: "True"}]}
)")
                                                    .value());
  EXPECT_EQ(FieldMask().select(pod_to_mask()), pod_to_mask());
}

TEST(FieldMask, KeepsOnlyTheItemsThatHaveAField) {
  EXPECT_EQ(to_json(FieldMask{"status.conditions[reason!=].type"}.select(pod_to_mask())["status"]),
            R"({"conditions":[{"reason":"r","type":"Ready"}]})");
  EXPECT_FALSE(
      FieldMask{"spec.containers[ports!=].name"}.select(pod_to_mask()).value().contains("spec"));
}

TEST(FieldMask, NamesAMalformedPath) {
  for (const std::string_view path :
       {"", "a.", "a..b", "a[b", "[a=b]", "a[b]c", "a[]", "a[b!=c]"}) {
    const Result<FieldMask> mask = FieldMask::parse(std::array{path});
    ASSERT_FALSE(mask) << path;
    EXPECT_TRUE(mask.error().message().contains(to_json(path))) << mask.error().message();
  }
}

TEST(FieldMask, CoversOnlyWhatItKeepsWhole) {
  const FieldMask mask{"metadata.labels", "spec.containers.image", "status.conditions[type=Ready]"};
  EXPECT_TRUE(mask_covers(mask, {"metadata", "labels", "app"}));
  EXPECT_TRUE(mask_covers(mask, {"metadata", "finalizers"}));
  EXPECT_FALSE(mask_covers(mask, {"metadata"}));
  EXPECT_FALSE(mask_covers(mask, {"spec", "containers"}));
  EXPECT_FALSE(mask_covers(mask, {"status", "conditions"}));
  EXPECT_FALSE(mask.has_only_metadata());
  EXPECT_TRUE(FieldMask{"metadata.labels"}.has_only_metadata());
}

TEST(FieldMask, MergesToWhatEitherKeeps) {
  const FieldMask ready{"status.conditions[type=Ready].status"};
  const auto conditions = [&](const FieldMask& other) {
    EXPECT_EQ(ready.merged(other), other.merged(ready));
    return to_json(ready.merged(other).select(pod_to_mask())["status"]["conditions"]);
  };
  const std::string both =
      R"([{"status":"True","type":"Ready"},{"status":"False","type":"Other"}])";
  EXPECT_EQ(conditions({"status.conditions[type=Other].status"}), both);
  EXPECT_EQ(conditions({"status.conditions.type"}), both);
  EXPECT_EQ(ready.merged({"status"}), FieldMask{"status"});
  EXPECT_TRUE(ready.merged(FieldMask()).empty());
}

TEST(FieldMask, SeesOnlyChangesToItsFields) {
  const Object pod = pod_to_mask();
  const Object next = pod.with({"metadata", "resourceVersion"}, "8");
  const auto with_conditions = [&](std::string_view yaml) {
    return next.with({"status", "conditions"}, parse_yaml(yaml).value());
  };
  const FieldMask mask{"status.conditions[type=Ready].status"};
  EXPECT_FALSE(mask.differs(pod, next.with({"spec", "nodeName"}, "other")));
  EXPECT_FALSE(mask.differs(pod, with_conditions(R"([{type: Ready, status: "True"}])")));
  EXPECT_TRUE(mask.differs(pod, with_conditions(R"([{type: Ready, status: "False"}])")));
  EXPECT_TRUE(mask.differs(pod, next.without({"status"})));
  EXPECT_TRUE(mask.differs(pod, next.with({"metadata", "deletionTimestamp"}, "now")));
  EXPECT_TRUE(FieldMask{"metadata.resourceVersion"}.differs(pod, next));
}

Object with_only_my_finalizer(const Object& object) {
  return identity_of(object).with({"metadata", "finalizers"}, Value::array({"mine"}));
}

CacheOptions pods_in(std::string ns, bool may_widen) {
  return {.query = {.resource = resources::pods(), .ns = std::move(ns)}, .may_widen = may_widen};
}

TEST(CacheOptions, KeepEveryFinalizerWhateverTheProjection) {
  for (const auto projection : {identity_of, with_only_my_finalizer}) {
    EXPECT_EQ(
        CacheOptions{.projection = projection}.project(pod_to_mask()).metadata()["finalizers"],
        Value::array({"other.io/keep", "mine"}));
  }
}

TEST(CacheOptions, MergeFieldsAndIndexes) {
  const CacheOptions node{.query = {.resource = resources::pods()},
                          .gates_readiness = false,
                          .fields = {"spec.nodeName"}};
  const CacheOptions names{.query = {.resource = resources::pods(), .metadata_only = true},
                           .indexes = {label_index()}};
  const CacheOptions both = node.merged(names).value().merged(names).value();
  EXPECT_EQ(both.fields, (FieldMask{"metadata", "spec.nodeName"}));
  EXPECT_FALSE(both.query.metadata_only);
  EXPECT_EQ(both.indexes.size(), 1U);
  EXPECT_TRUE(both.gates_readiness);
  EXPECT_TRUE(both.serves(node) && both.serves(names));
  EXPECT_FALSE(node.serves(both) || names.serves(both) || names.serves(node));
  EXPECT_TRUE(pods_in("", false).serves(node));
  EXPECT_FALSE(pods_in("", false).serves(names));
}

TEST(CacheOptions, WidenOnlyForReadersThatAllowIt) {
  EXPECT_EQ(pods_in("a", true).merged(pods_in("b", true)).value().query.ns, "");
  EXPECT_TRUE(pods_in("", false).serves(pods_in("a", true)));
  EXPECT_FALSE(pods_in("", false).serves(pods_in("a", false)));
  EXPECT_FALSE(pods_in("a", true).serves(pods_in("", false)));
}

TEST(CacheOptions, NameTheirConflicts) {
  const auto conflict = [](const CacheOptions& other) {
    CacheOptions first = pods_in("", false);
    first.indexes = {label_index()};
    const Result<CacheOptions> both = first.merged(other);
    return both ? "none" : both.error().message();
  };
  const Index homonym{.name = label_index().name,
                      .terms = [](const Object& /*object*/) { return std::vector<std::string>(); }};
  EXPECT_TRUE(conflict(pods_in("a", false)).contains("two caches of pods"));
  EXPECT_TRUE(conflict(pods_in("a", false)).contains("may_widen"));
  EXPECT_TRUE(conflict({.projection = identity_of}).contains("projection"));
  EXPECT_TRUE(conflict({.indexes = {homonym}}).contains("different indexes"));
}

}  // namespace
}  // namespace keelson
