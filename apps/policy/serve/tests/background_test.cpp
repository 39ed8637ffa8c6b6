// What the background controllers keep, and how it grows.

#include <gtest/gtest.h>

#include <random>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/serve/background/checkpoint_format.h"
#include "apps/policy/serve/background/rule_run.h"

namespace keelson::policy::serve {
namespace {

Object bare_ledger() { return Object::make(resources::config_maps(), "keelson", "ledger"); }

Checkpoint checkpoint_of_tenants(int rules) {
  std::mt19937_64 random(1);
  Checkpoint checkpoint;
  for (int i = 0; i < rules; ++i) {
    const Progress since{.version = 1000 + i, .second = 1'800'000'000 + i};
    checkpoint
        .rules[fmt::format("{}/tenant-{}/defaults/rule", i == 7 ? "mutate" : "generate", i)] = {
        .policy_uid = fmt::format("{:018x}{:018x}", random(), random()),
        .policy_path = fmt::format("/apis/kyverno.io/v1/namespaces/tenant-{}/policies/defaults", i),
        .definition = "policies.kyverno.io",
        .definition_uid = "0b0c6a52-5a1c-4f43-9d0c-7f3a3c1e2d4f",
        .deletes_targets = true,
        .since = since,
        .progress = {{"services", {.version = since.version + 5, .second = since.second}}}};
  }
  return checkpoint;
}

// Release 0.1 reads this key alone, with the same fields.
Checkpoint as_first_release_reads(const Object& stored) {
  return Checkpoint::from_value(parse_json(stored["data"]["ledger.json"].as_string()).value());
}

TEST(CheckpointFormat, ReadsAndWritesWhatTheFirstReleaseDoes) {
  const Value text = parse_json(R"({"rules": {"generate//p/r": {"uid": "u", "path": "/p",
    "crd": "clusterpolicies.kyverno.io", "crdUid": "c", "deletes": true,
    "since": {"version": 5, "second": 50}, "progress": {"namespaces": {"version": 9, "second": 60,
      "young": ["0123abcd"], "pending": {"shop": true}}}}},
    "targets": [["", "v1", "configmaps", "ConfigMap", true]]})")
                         .value();
  const Checkpoint read = checkpoint_in(bare_ledger().with({"data", "ledger.json"}, to_json(text)));
  const Progress progress{
      .version = 9, .second = 60, .recent = {"0123abcd"}, .pending = {{"shop", true}}};
  EXPECT_EQ(read.rules.at("generate//p/r").progress.at("namespaces"), progress);
  const Object written = with_checkpoint(bare_ledger(), read).value();
  EXPECT_EQ(parse_json(written["data"]["ledger.json"].as_string()).value(), text);
  EXPECT_TRUE(written["binaryData"].is_null());
}

TEST(CheckpointFormat, ALargeOneFitsAndLeavesTheFirstReleaseItsProgressAndNoDeletion) {
  for (const int rules : {3500, 6000}) {
    const Checkpoint checkpoint = checkpoint_of_tenants(rules);
    const Object stored = with_checkpoint(bare_ledger(), checkpoint).value();
    EXPECT_LT(stored["data"]["ledger.json"].as_string().size() +
                  decode_base64(stored["binaryData"]["ledger.json.zlib"].as_string())->size(),
              1U << 20U);
    EXPECT_TRUE(checkpoint_in(stored) == checkpoint);
    const Checkpoint older = as_first_release_reads(stored);
    EXPECT_EQ(older.rules.size() == checkpoint.rules.size(), rules == 3500);
    EXPECT_TRUE(older.rules.contains("mutate/tenant-7/defaults/rule"));
    for (const auto& [id, record] : older.rules) {
      ASSERT_EQ(record.progress, checkpoint.rules.at(id).progress);
      ASSERT_FALSE(record.deletes_targets);
    }
    // What that release writes wins over a compressed part that it has left behind.
    const Checkpoint later = checkpoint_of_tenants(1);
    EXPECT_TRUE(checkpoint_in(stored.with({"data", "ledger.json"}, to_json(later.value()))) ==
                later);
  }
}

TEST(CheckpointFormat, OneThatCannotFitIsRefused) {
  Checkpoint checkpoint = checkpoint_of_tenants(1);
  std::mt19937_64 random(1);
  std::string& noise = checkpoint.rules.begin()->second.policy_path;
  while (noise.size() < 3 * kMaxCheckpointBytes) noise += fmt::format("{:x}", random());
  const Result<Object> stored = with_checkpoint(bare_ledger(), checkpoint);
  ASSERT_FALSE(stored);
  EXPECT_TRUE(stored.error().message().contains("even compressed"));
}

BackgroundRules rules_of_policies(const std::vector<std::string>& policies) {
  auto policy_set = std::make_shared<PolicySet>();
  ApiResources api;
  for (const Resource& resource : {resources::config_maps(), report_resource(true)}) {
    api.entries.push_back({.resource = resource, .verbs = {"watch"}});
  }
  policy_set->api = std::make_shared<const ApiResources>(std::move(api));
  policy_set->kinds.push_back({.resource = {"kyverno.io", "v1", "policies", "Policy", true}});
  for (const std::string& text : policies) {
    policy_set->entries.push_back(compile_entry(Object(parse_yaml(text).value())));
    EXPECT_EQ(policy_set->entries.back().problem, "");
  }
  Checkpoint checkpoint;
  checkpoint.follow(*policy_set, Timestamp());
  return BackgroundRules::of(policy_set, checkpoint, {}, {}, {});
}

std::string tenant_policy(std::string_view ns, int version) {
  return fmt::format(R"({{apiVersion: kyverno.io/v1, kind: Policy,
    metadata: {{namespace: {0}, name: p, uid: {0}, resourceVersion: "{1}"}}, spec: {{rules: [
      {{name: audit, match: {{resources: {{kinds: [ConfigMap]}}}}, validate: {{deny: {{}}}}}},
      {{name: make, generate: {{apiVersion: v1, kind: ConfigMap, namespace: {0}, name: made}},
        match: {{resources: {{kinds: [ConfigMap], names: [app-*], selector: {{matchLabels: {{a: b}}}}}}}}}}]}}}})",
                     ns, version);
}

TEST(BackgroundRules, ATenantsEditConcernsOnlyItsNamespace) {
  const BackgroundRules before = rules_of_policies({tenant_policy("a", 1), tenant_policy("b", 2)});
  const BackgroundRules after = rules_of_policies({tenant_policy("a", 3), tenant_policy("b", 2)});
  for (const std::string& part : {scan_part(resources::config_maps()), std::string(kCleanUpPart)}) {
    for (const std::string_view ns : {"a", "b", "c", ""}) {
      const std::string local = in_namespace(part, ns);
      EXPECT_EQ(before.revision_of(local) != after.revision_of(local), ns == "a") << local;
    }
  }
  EXPECT_TRUE(after.scans(resources::config_maps(), "b"));
  EXPECT_FALSE(after.scans(resources::config_maps(), "c"));
}

TEST(BackgroundRules, NamesAndLabelsRuleOutTriggersWithoutAFetch) {
  const BackgroundRules background = rules_of_policies({tenant_policy("a", 1)});
  const RuleBinding& binding = background.bindings.begin()->second;
  const Object named = Object::make(resources::config_maps(), "a", "app-1");
  EXPECT_TRUE(background.labelled.contains(resources::config_maps()));
  EXPECT_FALSE(binding.may_ever_match(Object::make(resources::config_maps(), "a", "other")));
  EXPECT_TRUE(binding.may_ever_match(named));
  EXPECT_FALSE(binding.may_match_now(named));
  EXPECT_TRUE(binding.may_match_now(named.with_label("a", "b")));
}

TEST(BackgroundRules, ProgressAdvancesHoweverManyTriggersArePending) {
  const BackgroundRules background = rules_of_policies({tenant_policy("a", 1)});
  std::vector<std::pair<Object, Value>> triggers;
  for (int i = 2; i < 1002; ++i) {
    const Value done = Value::map({{"uid", ""}, {"since", 1}, {"done", i}});
    triggers.emplace_back(Object::make(resources::config_maps(), "a", fmt::format("app-{}", i))
                              .with({"metadata", "resourceVersion"}, std::to_string(i)),
                          i % 2 == 0 ? done : Value());
  }
  const Progress progress =
      progress_of(background.bindings.begin()->second, triggers, {.version = 5000});
  EXPECT_EQ(progress.version, 5000);
  EXPECT_EQ(progress.pending.size(), 500U);
}

}  // namespace
}  // namespace keelson::policy::serve
