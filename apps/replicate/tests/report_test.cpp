#include "apps/replicate/report.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

#include "apps/replicate/annotations.h"
#include "apps/replicate/controller.h"
#include "apps/replicate/intent.h"
#include "apps/replicate/reconcile.h"
#include "apps/replicate/tests/model.h"

namespace keelson::replicate::report_test {
namespace {

// Secrets in a few namespaces, of which kube-system is excluded.
class Explanation : public ::testing::Test {
 protected:
  Explanation() {
    for (const char* name : {"a", "b", "c", "kube-system", "team-aa", "team-ab"}) {
      model_.edit(Key("", name), Value::map());
      namespaces_.push_back(Object::make(resources::namespaces(), "", name));
    }
  }

  // "~/" stands for the prefix of kubernetes-replicator's annotations.
  void set(const Key& key, std::string annotations, std::string_view rest = "data: {k: dg==}") {
    for (auto at = annotations.find("~/"); at != std::string::npos; at = annotations.find("~/"))
      annotations.replace(at, 2, annotation::kPeerPrefix);
    const auto yaml = fmt::format("{{metadata: {{annotations: {{{}}}}}, {}}}", annotations, rest);
    model_.edit(key, parse_yaml(yaml).value());
    names_.emplace(key.name());
    ASSERT_GE(model_.settle(), 0);
  }

  std::string explain(const Key& key, const std::vector<std::string>& targets = {}) {
    const std::string text = explanation(decide(key), namespaces_, key, targets);
    EXPECT_EQ(text, explanation(decide({}), namespaces_, key, targets)) << "a decision is missing";
    return text;
  }

  std::string status_table() { return status(std::vector{decide({})}, namespaces_); }

  // As an inspection does: for every key, or for those that one explanation needs.
  Decisions decide(const std::optional<Key>& focus) {
    Decisions decisions{.settings = settings_};
    std::vector<Object> objects = namespaces_;
    std::vector<Key> keys;
    for (const Object& ns : namespaces_) {
      for (const std::string& name : names_) {
        const Value stored = model_.get(keys.emplace_back(ns.name(), name));
        if (stored.is_null()) continue;
        decisions.objects.emplace(keys.back(), project(objects.emplace_back(stored)));
      }
    }
    const View view = View::of(objects, {namespace_cache(), object_cache(settings_.resource)});
    for (const Key& key : keys) {
      if (!focus || is_in_explanation(key, *focus, view, settings_))
        decisions.hear(key, reconcile(key, {}, view, settings_));
    }
    return decisions;
  }

  Settings settings_{.resource = resources::secrets(),
                     .excluded_namespaces = Patterns("^kube-", Patterns::Match::anywhere)};
  Model model_{settings_};
  std::vector<Object> namespaces_;
  std::set<std::string> names_;
};

::testing::AssertionResult has_row(std::string_view text,
                                   const std::vector<std::string_view>& parts) {
  for (const std::string_view line : split(text, '\n')) {
    if (std::ranges::all_of(parts, [&](std::string_view part) { return line.contains(part); }))
      return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << text;
}

TEST_F(Explanation, ATokenThatIsWithheldIsNotUpToDate) {
  set({"c", "x"}, "");
  set({"a", "x"}, "~/replicate-to: 'b,c'",
      "type: kubernetes.io/service-account-token, data: {token: dA==}");
  EXPECT_TRUE(has_row(explain({"a", "x"}), {"b/x", "not copied", "replicate-keys"}));
  EXPECT_TRUE(has_row(explain({"c", "x"}), {"a/x", "not copied", "replicate-keys"}));
  EXPECT_TRUE(has_row(status_table(), {"a/x", "0/2"}));
}

TEST_F(Explanation, OnlyTheSourceThatLosesANameLacksItsCopy) {
  names_.emplace("y");
  set({"a", "x"}, "~/replicate-to: c, keelson.dev/replicate-as: 'y'");
  set({"b", "y"}, "~/replicate-to: c");
  EXPECT_TRUE(has_row(explain({"a", "x"}), {"c/y", "up to date", "Conflict"}));
  EXPECT_TRUE(has_row(explain({"b", "y"}), {"c/y", "not copied", "a/x", "wins"}));
  EXPECT_TRUE(has_row(status_table(), {"a/x", "1/1"}));
  EXPECT_TRUE(has_row(status_table(), {"b/y", "0/1"}));
}

TEST_F(Explanation, AKeyOfTheTargetsOwnAndACircleBlock) {
  set({"b", "x"}, "", "data: {k: b3du}");
  set({"a", "x"}, "~/replicate-to: b");
  EXPECT_TRUE(has_row(explain({"a", "x"}), {"b/x", "blocked", "keeps its own"}));
  const std::string open = "~/replication-allowed: 'true', ~/replication-allowed-namespaces: '*'";
  set({"a", "p"}, open + ", ~/replicate-from: b/q");
  set({"b", "q"}, open + ", ~/replicate-from: a/p");
  EXPECT_TRUE(has_row(explain({"a", "p"}), {"b/q", "blocked"}));
}

TEST_F(Explanation, FollowsAChainAndSaysWhoMayPull) {
  set({"a", "x"}, "~/replication-allowed: 'true', ~/replication-allowed-namespaces: 'b,team-aa'");
  set({"b", "mid"}, "~/replicate-from: a/x, ~/replicate-to: c", "data: {}");
  EXPECT_TRUE(has_row(explain({"b", "mid"}), {"a/x", "up to date", "replicate-from"}));
  EXPECT_TRUE(has_row(explain({"b", "mid"}), {"c/mid", "up to date"}));
  const std::string asked = explain({"a", "x"}, {"b", "c", "team-aa"});
  EXPECT_TRUE(has_row(asked, {"b/mid", "up to date"}));
  EXPECT_TRUE(has_row(asked, {"c/x", "would refuse a pull"}));
  EXPECT_TRUE(has_row(asked, {"team-aa/x", "may pull"}));
}

TEST_F(Explanation, ASourceThatReachesNobodyHasAProblem) {
  for (const auto& [annotations, why] : std::vector<std::pair<std::string, std::string_view>>{
           {"~/replicate-to: ''", "replicate-to is empty"},
           {"~/replicate-to: a", "it is the source"},
           {"~/replicate-to: kube-.*", "--exclude-namespaces"},
           {"~/replicate-to: b, keelson.dev/replicate-not-to: b", "replicate-not-to"},
           {"~/replicate-to: team-abb", "did you mean team-ab?"},
           {"~/replication-allowed: 'true'", "nobody may pull"},
           {"~/replication-allowed: 'true', ~/replication-allowed-namespaces: d", "not exist"}}) {
    set({"a", "x"}, annotations);
    EXPECT_TRUE(has_row(status_table(), {"a/x", why})) << annotations;
    model_.edit({"a", "x"}, {});
  }
}

TEST_F(Explanation, AMissingCopyLeadsToTheMistakeOnItsSource) {
  set({"a", "x"}, "~/replicate-too: b");
  set({"a", "z"}, "keelson.dev/replicate-to: b");
  for (const char* name : {"x", "z"}) {
    EXPECT_TRUE(has_row(explain({"b", name}),
                        {"not copied", "did you mean replicator.v1.mittwald.de/replicate-to?"}));
  }
  EXPECT_TRUE(has_row(explain({"team-abb", "x"}), {"does not exist", "did you mean team-ab?"}));
}

TEST_F(Explanation, ACopyNamesASourceThatHasGone) {
  set({"a", "x"}, "~/replicate-to: b, keelson.dev/replicate-cleanup: 'false'");
  set({"a", "z"}, "~/replicate-to: b");
  model_.edit({"a", "x"}, {});
  model_.edit({"a", "z"}, {});
  EXPECT_TRUE(has_row(explain({"b", "x"}), {"a/x", "left behind", "does not exist"}));
  EXPECT_TRUE(has_row(explain({"b", "z"}), {"a/z", "to be removed", "does not exist"}));
}

TEST_F(Explanation, DecidesNothingForOtherSources) {
  set({"a", "x"}, "~/replicate-to: b");
  set({"a", "z"}, "~/replicate-to: b");
  const Decisions decisions = decide(Key("a", "x"));
  EXPECT_TRUE(decisions.by_key.contains({"b", "x"}));
  EXPECT_FALSE(decisions.by_key.contains({"b", "z"}));
}

}  // namespace
}  // namespace keelson::replicate::report_test
