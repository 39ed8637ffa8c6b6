#include "apps/policy/engine/mutate/merge_series.h"

#include <gtest/gtest.h>

#include <random>

#include "keelson/value/yaml.h"

#include "apps/policy/engine/mutate/strategic_merge.h"
#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

TEST(MergeSeries, EqualsMergingOnePatchAtATime) {
  const Value pod =
      parse_yaml(R"({apiVersion: v1, kind: Pod, metadata: {name: p, labels: {a: x, b: z}},
      spec: {containers: [{name: a, image: i}, {name: b, tty: true}, {name: c, image: j}]}})")
          .value();
  const std::vector<std::vector<std::string>> families = {
      {"spec: {containers: [{name: K, image: V}]}",
       "spec: {containers: [{(name): K, +(image): V}]}",
       "spec: {containers: [{(name): K, env: [{name: V}]}]}",
       "spec: {containers: [{name: K, $patch: delete}]}",
       "spec: {containers: [{(name): K, resources: {limits: {+(cpu): V}}}]}"},
      {"spec: {volumes: [{name: K, secret: {secretName: V}}]}",
       "spec: {volumes: [{(name): K, a: V}]}"},
      {"spec: {tolerations: [{name: K, key: V}]}"},
      {"spec: {containers: [{name: K, +(image): V}]}", "spec: {containers: [{name: K}]}"},
      {"metadata: {labels: {K: V}}", "metadata: {labels: {+(K): V}}",
       "metadata: {labels: {K: null}}", "metadata: {labels: {(K): x, V: x}}"},
      {"metadata: {annotations: {K: V}}", "metadata: {labels: {K: V}}"},
  };
  for (unsigned seed = 0; seed < 120; ++seed) {
    std::mt19937 random(seed);
    const std::vector<std::string>& family = families[seed % families.size()];
    const auto letter = [&] { return std::string(1, static_cast<char>('a' + (random() % 5))); };
    std::vector<Value> patches;
    Value expected = pod;
    for (int i = 0; i < 20; ++i) {
      const std::string keyed = replace_all(family[random() % family.size()], "K", letter());
      patches.push_back(parse_yaml(replace_all(keyed, "V", letter())).value());
      expected = patch_strategic_merge(expected, patches.back()).value();
    }
    const auto count = [](std::size_t /*bytes*/) { return Result<>(); };
    ASSERT_EQ(merge_series(pod, patches, {}, count).value(), expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace keelson::policy
