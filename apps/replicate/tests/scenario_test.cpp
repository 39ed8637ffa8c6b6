// Each file in scenarios/ maps names to lists of steps. The namespaces a, b, c and ab exist.
//
//   kind, flags   restart with these; `restart: true` keeps them
//   set           merge patches by key, with null to delete
//   expect        fields of objects once all has settled, with null for what must be missing
//   writes        how many that took
//   checks        the live reads before those writes, each without "check that"
//   warnings      all that still stand, as "<key> <reason>"
//
// In an object, `labels` and `annotations` stand for those of its metadata, and the names in
// kShorthands for single annotations.

#include <gtest/gtest.h>

#include "keelson/base/file.h"
#include "keelson/value/yaml.h"

#include "apps/replicate/annotations.h"
#include "apps/replicate/tests/model.h"

namespace keelson::replicate {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 18> kShorthands = {{
    {"to", annotation::kTo},
    {"matching", annotation::kToMatching},
    {"from", annotation::kFrom},
    {"allowed", annotation::kAllowed},
    {"allowedIn", annotation::kAllowedNamespaces},
    {"strip", annotation::kStripLabels},
    {"keepOwners", annotation::kKeepOwners},
    {"as", annotation::kAs},
    {"notTo", annotation::kNotTo},
    {"keys", annotation::kKeys},
    {"fromKeys", annotation::kFromKeys},
    {"copy", annotation::kAnnotations},
    {"cleanup", annotation::kCleanup},
    {"written", annotation::kReplicatedAt},
    {"version", annotation::kVersion},
    {"replicated", annotation::kReplicatedKeys},
    {"source", annotation::kSource},
    {"record", annotation::kRecord},
}};

Value with_field(const Value& object, const Member& field) {
  for (const auto& [shorthand, name] : kShorthands) {
    if (field.name() == shorthand)
      return object.with({"metadata", "annotations", name}, field.value);
  }
  if (field.name() == "labels" || field.name() == "annotations") {
    return object.with({"metadata", field.name()}, field.value);
  }
  return object.with(field.name(), field.value);
}

// Shorthands go in last, so that `annotations` and `metadata` do not replace them.
Value expand(const Value& fields) {
  if (fields.is_null()) return fields;
  Value object =
      Value::map({{"metadata", fields.contains("metadata") ? fields["metadata"] : Value::map()}});
  if (fields.contains("annotations"))
    object = with_field(object, {"annotations", fields["annotations"]});
  const Value others = fields.without("metadata").without("annotations");
  for (const Member& field : others.members()) object = with_field(object, field);
  return object;
}

Key key_of(std::string_view text) {
  const std::size_t slash = text.find('/');
  return slash == std::string_view::npos ? Key("", text)
                                         : Key(text.substr(0, slash), text.substr(slash + 1));
}

Settings settings_for(const Value& kind, const Value& flags) {
  Resource resource = resources::config_maps();
  for (const Resource& known :
       {resources::secrets(), resources::roles(), resources::role_bindings(),
        resources::service_accounts(), Resource{"example.com", "v1", "widgets", "Widget"}}) {
    if (known.kind == kind.as_string()) resource = known;
  }
  return {.resource = resource,
          .allow_all = flags["allow-all"].as_bool(),
          .overwrite_existing = flags["overwrite-existing"].as_bool(),
          .pull_only = flags["pull-only"].as_bool(),
          .excluded_namespaces =
              Patterns(flags["exclude-namespaces"].as_string(), Patterns::Match::anywhere),
          .source_namespaces = Patterns(flags["source-namespaces"].as_string())};
}

// Annotations are compared one by one, and every other field as a whole.
void expect_fields(const Value& actual, const Value& expected, bool one_by_one = true) {
  if (!one_by_one || !expected.is_map() || actual.is_null()) {
    EXPECT_EQ(actual, expected);
    return;
  }
  for (const Member& field : expected.members()) {
    SCOPED_TRACE(field.name());
    const bool is_open = field.name() == "metadata" || field.name() == "annotations";
    const Value& found = actual[field.name()];
    expect_fields(is_open && found.is_null() ? Value::map() : found, field.value, is_open);
  }
}

void check_step(Model& model, const Value& step, const Settings& settings) {
  const int writes = model.settle();
  ASSERT_GE(writes, 0) << "it never settles";
  if (step.contains("writes")) EXPECT_EQ(writes, step["writes"].as_integer());
  if (step.contains("checks")) {
    std::set<std::string> checks;
    for (const Value& check : step["checks"].items())
      checks.insert(fmt::format("check that {}", check.as_string()));
    EXPECT_EQ(model.checks(), checks);
  }
  for (const Member& object : step["expect"].members()) {
    SCOPED_TRACE(object.name());
    expect_fields(model.get(key_of(object.name())), expand(object.value));
  }
  std::set<std::string> warnings;
  for (const Value& warning : step["warnings"].items()) warnings.emplace(warning.as_string());
  EXPECT_EQ(model.warnings(), warnings);

  Model restarted = model;
  restarted.restart(settings);
  EXPECT_EQ(restarted.settle(), 0) << "a restart writes";
}

void play(const Value& steps) {
  const Value& kind = steps[0U]["kind"];
  Settings settings = settings_for(kind, {});
  Model model(settings);
  for (const char* ns : {"a", "b", "c", "ab"}) model.edit(Key("", ns), Value::map());
  int number = 0;
  for (const Value& step : steps.items()) {
    SCOPED_TRACE(fmt::format("step {}", ++number));
    for (const Member& edit : step["set"].members()) {
      model.edit(key_of(edit.name()), expand(edit.value));
    }
    if (step.contains("flags")) settings = settings_for(kind, step["flags"]);
    if (step.contains("flags") || step["restart"].as_bool()) model.restart(settings);
    check_step(model, step, settings);
  }
}

class Scenarios : public ::testing::TestWithParam<const char*> {};

TEST_P(Scenarios, Hold) {
  const auto path = fmt::format("apps/replicate/tests/scenarios/{}.yaml", GetParam());
  const auto scenarios = parse_yaml(read_file(path).value(), path);
  ASSERT_TRUE(scenarios) << scenarios.error().message();
  ASSERT_GT(scenarios->size(), 0U);
  for (const Member& scenario : scenarios->members()) {
    SCOPED_TRACE(scenario.name());
    play(scenario.value);
  }
}

INSTANTIATE_TEST_SUITE_P(Replicate, Scenarios,
                         ::testing::Values("push", "pull", "existing", "takeover", "chains",
                                           "kinds", "options", "mistakes", "live_reads"),
                         [](const auto& file) { return std::string(file.param); });

TEST(Repairs, SlowDownInAFightUntilTheSourceChanges) {
  Model model(settings_for({}, {}));
  const Key source("a", "x");
  const Key replica("b", "x");
  model.edit(Key("", "a"), Value::map());
  model.edit(Key("", "b"), Value::map());
  model.edit(source, expand(parse_yaml("{to: b, data: {k: v}}").value()));
  int writes = model.settle();
  for (int round = 0; round < 100; ++round) {
    if (!model.get(replica).is_null()) model.edit(replica, {});
    writes += model.settle();
  }
  EXPECT_GT(writes, 16);
  EXPECT_LT(writes, 25);
  EXPECT_EQ(model.warnings(), std::set<std::string>{"b/x Contested"});

  model.edit(source, parse_yaml("{data: {k: w}}").value());
  EXPECT_EQ(model.settle(), 1);
}

}  // namespace
}  // namespace keelson::replicate
