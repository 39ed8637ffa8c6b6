#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

// Each form of rule meets each event in a namespace of its own, named "<run>-<event>". There the
// ConfigMap "trigger" makes a target named after the form, from "source" for a clone.
struct Form {
  std::string_view name;
  bool clones;
  bool synchronizes;
};
constexpr std::array<Form, 4> kForms = {
    {{"data", false, true}, {"clone", true, true}, {"once", false, false}, {"copy", true, false}}};

struct Row {
  std::string_view event;
  // The value of each form's target afterwards.
  std::array<std::string_view, 4> expected;
};
constexpr auto kRows = std::to_array<Row>({
    {"created", {"t1", "s1", "t1", "s1"}},
    {"updated", {"t2", "s1", "t1", "s1"}},
    {"taken", {"t1", "s1", "theirs", "theirs"}},
    {"target-edited", {"t1", "s1", "edited", "edited"}},
    {"target-deleted", {"t1", "s1", "absent", "absent"}},
    {"rewritten", {"t2", "s1", "t2", "s1"}},
    {"trigger-deleted", {"absent", "absent", "t1", "s1"}},
    {"unmatched", {"absent", "absent", "t1", "s1"}},
    {"excluded", {"absent", "absent", "t1", "s1"}},
    {"precondition", {"absent", "absent", "t1", "s1"}},
    {"source-edited", {"t1", "s2", "t1", "s1"}},
    {"source-deleted", {"t1", "absent", "t1", "s1"}},
    {"source-late", {"t1", "s1", "t1", "s1"}},
    {"older", {"absent", "absent", "absent", "absent"}},
    {"older-written", {"t2", "s1", "t2", "s1"}},
});

std::string rule_for(const Form& form, std::string_view run, std::string_view more = "") {
  return fmt::format(
      R"({{name: {0},
  match: {{resources: {{kinds: [ConfigMap], namespaces: ["{1}-*"], selector: {{matchLabels: {{fires: "yes"}}}}}}}},
  exclude: {{resources: {{selector: {{matchLabels: {{spared: "yes"}}}}}}}},
  preconditions: {{all: [{{key: "{{{{request.object.data.v}}}}", operator: NotEquals, value: stop}}]}},
  generate: {{apiVersion: v1, kind: ConfigMap, name: {0}, namespace: "{{{{request.namespace}}}}",
    synchronize: {2}, {3} {4}}}}})",
      form.name, run, form.synchronizes, more,
      form.clones ? R"(clone: {namespace: "{{request.namespace}}", name: source})"
                  : R"(data: {data: {v: "{{request.object.data.v}}"}})");
}

std::string policy_of_all_forms(std::string_view name, std::string_view run,
                                std::string_view more = "") {
  std::vector<std::string> rules;
  rules.reserve(kForms.size());
  for (const Form& form : kForms) rules.push_back(rule_for(form, run, more));
  return fmt::format(
      "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {}}}, spec: {{rules: "
      "[{}]}}}}",
      name, join(rules, ","));
}

// A subclass would be another test suite, with another control plane.
struct Scenes : Serve {
  using Values = std::array<std::string_view, 4>;

  static void create_trigger(const std::string& ns) {
    create_map(ns, "trigger", "{v: t1}", "{fires: 'yes'}");
  }

  static void create_scene(const std::string& ns) {
    create_namespace(ns);
    create_map(ns, "source", "{v: s1, extra: x}");
    create_trigger(ns);
  }

  static std::string values_in(const std::string& ns) {
    std::string values;
    for (const Form& form : kForms) values += value_of(ns, form.name) + " ";
    return values;
  }

  static void expect_values(const std::string& ns, const Values& values) {
    const std::string expected =
        fmt::format("{} {} {} {} ", values[0], values[1], values[2], values[3]);
    const Duration timeout = HasFailure() ? 1s : 40s;
    EXPECT_TRUE(testing::eventually([&] { return values_in(ns) == expected; }, timeout))
        << ns << " has " << values_in(ns) << "and not " << expected;
  }

  static void before_policy(const std::string& run) {
    for (const Row& row : kRows) {
      const std::string ns = fmt::format("{}-{}", run, row.event);
      create_namespace(ns);
      if (row.event != "source-late") create_map(ns, "source", "{v: s1, extra: x}");
      if (row.event.starts_with("older")) create_trigger(ns);
    }
  }

  static void before_events(const std::string& run) {
    for (const Row& row : kRows) {
      const std::string ns = fmt::format("{}-{}", run, row.event);
      if (row.event == "created" || row.event == "taken" || row.event.starts_with("older"))
        continue;
      create_trigger(ns);
      const std::string_view cloned = row.event == "source-late" ? "absent" : "s1";
      expect_values(ns, {"t1", cloned, "t1", cloned});
    }
    settle();
  }

  static void make_events(const std::string& run) {
    const auto map = [&](std::string_view event, std::string_view name) {
      return fmt::format("configmaps/{}-{}/{}", run, event, name);
    };
    for (const Form& form : kForms) {
      create_map(run + "-taken", form.name, "{v: theirs}");
      patch(map("target-edited", form.name), "{data: {v: edited, added: x}}");
      remove(map("target-deleted", form.name));
      remove(map("rewritten", form.name));
    }
    create_trigger(run + "-created");
    create_trigger(run + "-taken");
    for (const char* event : {"updated", "rewritten", "older-written"}) {
      patch(map(event, "trigger"), "{data: {v: t2}}");
    }
    remove(map("trigger-deleted", "trigger"));
    patch(map("unmatched", "trigger"), "{metadata: {labels: {fires: null}}}");
    patch(map("excluded", "trigger"), "{metadata: {labels: {spared: 'yes'}}}");
    patch(map("precondition", "trigger"), "{data: {v: stop}}");
    patch(map("source-edited", "source"), "{data: {v: s2, extra: null}}");
    remove(map("source-deleted", "source"));
    create_map(run + "-source-late", "source", "{v: s1}");
  }

  static void check_table(const std::string& run) {
    for (const Row& row : kRows) expect_values(fmt::format("{}-{}", run, row.event), row.expected);
    settle();
    for (const Row& row : kRows) expect_values(fmt::format("{}-{}", run, row.event), row.expected);
    const auto map = [&](std::string_view rest) { return get("configmaps/" + run + "-" += rest); };
    EXPECT_EQ(map("source-edited/clone")["data"].size(), 1U);
    EXPECT_EQ(map("target-edited/data")["data"].size(), 1U);
    EXPECT_EQ(map("created/source").at({"metadata", "labels"}).size(), 0U);
    EXPECT_EQ(map("taken/once").at({"metadata", "labels"}).size(), 0U);
    EXPECT_EQ(map("taken/data").at({"metadata", "labels", "generate.kyverno.io/trigger-uid"}),
              map("taken/trigger").at({"metadata", "uid"}));
  }

  // The rows about a policy's own edits and deletion, each in the namespace "<policy>-ns".
  static constexpr std::array<std::string_view, 5> kFates = {"edited", "renamed", "cut", "gone",
                                                             "orphan"};

  static void edit_policies(const std::string& run) {
    const std::string policy = "clusterpolicies/" + run;
    patch(policy + "edited",
          "[{op: replace, path: /spec/rules/0/generate/data/data/v, value: new},"
          " {op: replace, path: /spec/rules/2/generate/data/data/v, value: new}]");
    patch(policy + "renamed",
          "[{op: replace, path: /spec/rules/0/generate/name, value: other},"
          " {op: replace, path: /spec/rules/2/generate/name, value: another}]");
    patch(policy + "cut", "[{op: remove, path: /spec/rules/0}]");
    remove(policy + "gone");
    remove(policy + "orphan");
  }

  static void check_policy_edits(const std::string& run) {
    const auto is_owned = [&](std::string_view name) {
      return get(fmt::format("configmaps/{}renamed-ns/{}", run, name))
          .at({"metadata", "labels"})
          .contains("generate.kyverno.io/policy-name");
    };
    EXPECT_SOON(value_of(run + "renamed-ns", "other") == "t1" && !is_owned("data") &&
                !is_owned("once"));
    expect_values(run + "cut-ns", {"absent", "s1", "t1", "s1"});
    expect_values(run + "gone-ns", {"absent", "s1", "t1", "s1"});
    settle();
    expect_values(run + "edited-ns", {"new", "s1", "t1", "s1"});
    expect_values(run + "renamed-ns", {"t1", "s1", "t1", "s1"});
    expect_values(run + "orphan-ns", {"t1", "s1", "t1", "s1"});
    expect_values(run + "gone-ns", {"absent", "s1", "t1", "s1"});
  }
};

TEST_F(Serve, GeneratesByTheTableWhetherRunningOrStopped) {
  for (const std::string run : {"up", "down"}) {
    Scenes::before_policy(run);
    install(policy_of_all_forms(run, run));
    Scenes::before_events(run);
    if (run == "down") stop();
    Scenes::make_events(run);
    if (run == "down") start();
    Scenes::check_table(run);
  }
  // The first run's outcome has now been through a restart.
  Scenes::check_table("up");
}

TEST_F(Serve, FollowsEditsOfPoliciesWhetherRunningOrStopped) {
  for (const std::string run : {"live", "dead"}) {
    for (const std::string_view fate : Scenes::kFates) {
      const std::string name = run + std::string(fate);
      install(policy_of_all_forms(name, name,
                                  fate == "orphan" ? "orphanDownstreamOnPolicyDelete: true," : ""));
      Scenes::create_scene(name + "-ns");
      Scenes::expect_values(name + "-ns", {"t1", "s1", "t1", "s1"});
    }
    if (run == "dead") {
      settle();
      stop();
      remove_webhooks();
    }
    Scenes::edit_policies(run);
    if (run == "dead") start();
    Scenes::check_policy_edits(run);
  }
}

TEST_F(Serve, DeletesNothingForAPolicyThatDoesNotCompileOrWasJustOrphaned) {
  for (const std::string name : {"broken", "hasty"}) {
    install(policy_of_all_forms(name, name));
    Scenes::create_scene(name + "-ns");
    Scenes::expect_values(name + "-ns", {"t1", "s1", "t1", "s1"});
  }
  const auto refused =
      try_patch("clusterpolicies/broken",
                "[{op: replace, path: /spec/rules/0/preconditions/all/0/operator, value: Equals}]");
  EXPECT_TRUE(message_of(refused).contains("immutable")) << refused.body;
  patch("clusterpolicies/hasty",
        "[{op: add, path: /spec/rules/0/generate/orphanDownstreamOnPolicyDelete, value: true}]");
  remove("clusterpolicies/hasty");
  settle();
  stop();
  remove_webhooks();
  patch("clusterpolicies/broken", "[{op: add, path: /spec/rules/0/nonsense, value: 1}]");
  remove("configmaps/broken-ns/trigger");
  start();
  EXPECT_SOON(get("clusterpolicies/broken")
                  .at({"status", "conditions"})[std::size_t{0}]["message"]
                  .as_string()
                  .contains("nonsense"));
  settle();
  Scenes::expect_values("broken-ns", {"t1", "s1", "t1", "s1"});
  Scenes::expect_values("hasty-ns", {"t1", "s1", "t1", "s1"});
  patch("clusterpolicies/broken", "[{op: remove, path: /spec/rules/0/nonsense}]");
  Scenes::expect_values("broken-ns", {"absent", "absent", "t1", "s1"});
}

TEST_F(Serve, ADryRunOnlyPrintsAndReinstallingTheCrdsDeletesNothing) {
  install(policy_of_all_forms("kept", "kept"));
  Scenes::create_scene("kept-ns");
  Scenes::expect_values("kept-ns", {"t1", "s1", "t1", "s1"});
  stop();
  patch("configmaps/kept-ns/data", "{data: {v: edited}}");
  const auto dry = testing::run(
      {.command = {KEELSON_BINARY, "policy", "serve", "--dry-run", "--once", "--namespace=keelson",
                   "--status-addr=", "--kubeconfig=" + cluster().kubeconfig()}});
  EXPECT_TRUE(dry->exit_code == 0 && dry->output.contains("kept-ns/data")) << dry->errors;
  EXPECT_EQ(value_of("kept-ns", "data"), "edited");
  start();
  Scenes::expect_values("kept-ns", {"t1", "s1", "t1", "s1"});

  EXPECT_TRUE(cluster().kubectl({"delete", "crd", "clusterpolicies.kyverno.io"}));
  settle();
  const std::string crds = testing::run({.command = {KEELSON_BINARY, "policy", "crds"}})->output;
  EXPECT_TRUE(cluster().kubectl({"apply", "--server-side", "-f", "-"}, crds));
  EXPECT_SOON(exists("clusterpolicies"));
  install(policy_of_all_forms("later", "later"));
  settle();
  Scenes::expect_values("kept-ns", {"t1", "s1", "t1", "s1"});
}

TEST_F(Serve, TakesOverWhatCarriesKyvernosLabels) {
  const auto leave_behind = [](const std::string& ns, std::string_view data,
                               std::string_view policy, std::string_view trigger) {
    create_map(ns, "data", data,
               fmt::format("{{app.kubernetes.io/managed-by: kyverno, {0}policy-name: {1}, "
                           "{0}policy-namespace: '', {0}rule-name: data, {0}trigger-group: '', "
                           "{0}trigger-version: v1, {0}trigger-kind: ConfigMap, "
                           "{0}trigger-namespace: {2}, {0}{3}}}",
                           "generate.kyverno.io/", policy, ns, trigger));
  };
  const auto by_uid = [](const std::string& ns) {
    return fmt::format("trigger-uid: '{}'",
                       get("configmaps/" + ns + "/trigger").at({"metadata", "uid"}).as_string());
  };
  for (const char* ns : {"heir-same", "heir-drifted", "heir-legacy"}) Scenes::create_scene(ns);
  for (const char* ns : {"heir-stale", "heir-foreign"}) create_namespace(ns);
  leave_behind("heir-same", "{v: t1}", "heir", by_uid("heir-same"));
  leave_behind("heir-drifted", "{v: old}", "heir", by_uid("heir-drifted"));
  leave_behind("heir-legacy", "{v: old}", "heir", "trigger-name: trigger");
  leave_behind("heir-stale", "{v: old}", "heir", "trigger-uid: gone");
  leave_behind("heir-foreign", "{v: old}", "unknown", "trigger-uid: gone");
  const Value untouched = get("configmaps/heir-same/data");
  install(policy_of_all_forms("heir", "heir"));
  EXPECT_SOON(value_of("heir-drifted", "data") == "t1" && value_of("heir-legacy", "data") == "t1" &&
              value_of("heir-stale", "data") == "absent");
  settle();
  EXPECT_EQ(get("configmaps/heir-same/data"), untouched);
  EXPECT_EQ(value_of("heir-foreign", "data"), "old");
  remove("configmaps/heir-legacy/trigger");
  EXPECT_SOON(value_of("heir-legacy", "data") == "absent");
}

TEST_F(Serve, ClonesListsForExistingTriggersAndKeepsRandomData) {
  create_namespace("shelf");
  create_namespace("reader", "{reads: shelf}");
  for (const char* name : {"a", "b"}) create_map("shelf", name, "{v: s1}", "{shared: 'yes'}");
  create_map("shelf", "private", "{v: s1}");
  install(R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: shelf}
spec:
  generateExisting: true
  rules:
    - name: list
      match: &readers {resources: {kinds: [Namespace], selector: {matchLabels: {reads: shelf}}}}
      generate:
        namespace: "{{request.object.metadata.name}}"
        synchronize: true
        cloneList: {namespace: shelf, kinds: [v1/ConfigMap], selector: {matchLabels: {shared: "yes"}}}
    - name: random
      match: *readers
      generate: {apiVersion: v1, kind: ConfigMap, name: random, synchronize: true,
        namespace: "{{request.object.metadata.name}}", data: {data: {v: "{{random('[a-z]{20}')}}"}}}
    - name: defaulted
      match: *readers
      generate: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, name: deny, synchronize: true,
        namespace: "{{request.object.metadata.name}}", data: {spec: {podSelector: {}}}})");
  EXPECT_SOON(value_of("reader", "b") == "s1" && exists("networkpolicies/reader/deny") &&
              exists("configmaps/reader/random"));
  const std::string random = value_of("reader", "random");
  create_map("shelf", "c", "{v: s1}", "{shared: 'yes'}");
  remove("configmaps/shelf/a");
  EXPECT_SOON(value_of("reader", "c") == "s1" && value_of("reader", "a") == "absent");
  settle();
  EXPECT_EQ(value_of("reader", "b"), "s1");
  EXPECT_EQ(value_of("reader", "private"), "absent");
  EXPECT_EQ(value_of("reader", "random"), random);
}

TEST_F(Serve, GeneratesFromReviewsWhatNoWatchShows) {
  create_namespace("who");
  install(R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: who}
spec:
  background: false
  rules:
    - name: creator
      match: {resources: {kinds: [ServiceAccount], namespaces: [who]}}
      generate: {apiVersion: v1, kind: ConfigMap, namespace: who, synchronize: true,
        name: "by-{{request.object.metadata.name}}", data: {data: {v: "{{request.userInfo.username}}"}}}
    - name: farewell
      match: {resources: {kinds: [ServiceAccount], namespaces: [who], operations: [DELETE]}}
      generate: {apiVersion: v1, kind: ConfigMap, namespace: who, synchronize: true,
        name: "was-{{request.oldObject.metadata.name}}", data: {data: {v: gone}}})");
  const auto account = [](std::string_view name) {
    return fmt::format(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{namespace: who, name: {}}}}}", name);
  };
  EXPECT_TRUE(try_create(account("dry"), "?dryRun=All").ok());
  EXPECT_TRUE(try_create(account("real"), "", "alice").ok());
  EXPECT_SOON(value_of("who", "by-real") == "alice");
  // It passes admission, and is then refused for its name.
  EXPECT_EQ(try_create(account("real")).status, 409);
  settle();
  EXPECT_EQ(value_of("who", "by-real"), "alice");
  remove("serviceaccounts/who/real");
  EXPECT_SOON(value_of("who", "was-real") == "gone" && value_of("who", "by-real") == "absent");
  settle();
  EXPECT_EQ(value_of("who", "was-real"), "gone");
  EXPECT_EQ(value_of("who", "by-dry"), "absent");
}

TEST_F(Serve, ARefusedUpdateGeneratesNothingWhenAnotherFollows) {
  create_namespace("asking");
  create_map("asking", "wish", "{v: first}");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: granting},
    spec: {background: false, failurePolicy: Ignore, rules: [{name: r,
      match: {resources: {kinds: [ConfigMap], namespaces: [asking], names: [wish]}},
      generate: {apiVersion: v1, kind: ConfigMap, namespace: asking,
        name: "got-{{request.object.data.v}}", data: {data: {v: "{{request.userInfo.username}}"}}}}]}})");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: refusing},
    spec: {validationFailureAction: Enforce, rules: [{name: r,
      match: {resources: {kinds: [ConfigMap], namespaces: [asking], names: [wish]}},
      validate: {pattern: {data: {v: "!all"}}}}]}})");
  EXPECT_FALSE(try_patch("configmaps/asking/wish", "{data: {v: all}}").ok());
  patch("configmaps/asking/wish", "{data: {v: some}}");
  EXPECT_SOON(value_of("asking", "got-some") == "admin");
  EXPECT_TRUE(testing::consistently([] { return !exists("configmaps/asking/got-all"); }, 2s));
}

TEST_F(Serve, NeitherForgedLabelsNorANamespacedPolicyEscapeASynchronizedRule) {
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: limits},
    spec: {rules: [{name: r, match: {resources: {kinds: [Namespace], names: [forger]}},
      generate: {apiVersion: v1, kind: ConfigMap, namespace: forger, name: limits,
        synchronize: true, data: {data: {v: strict}}}}]}})");
  create_namespace("forger", R"({app.kubernetes.io/managed-by: kyverno,
    generate.kyverno.io/policy-name: limits, generate.kyverno.io/rule-name: r})");
  EXPECT_SOON(value_of("forger", "limits") == "strict");
  patch("configmaps/forger/limits",
        fmt::format("{{data: {{v: lax}}, metadata: {{labels: {{generate.kyverno.io/trigger-uid: "
                    "'{}'}}}}}}",
                    get("namespaces/kube-system").at({"metadata", "uid"}).as_string()));
  EXPECT_SOON(value_of("forger", "limits") == "strict");
  install(R"({apiVersion: kyverno.io/v1, kind: Policy, metadata: {namespace: forger, name: mine},
    spec: {rules: [{name: r, match: {resources: {kinds: [ConfigMap], names: [lever]}},
      generate: {apiVersion: v1, kind: ConfigMap, namespace: forger, name: limits,
        synchronize: true, data: {data: {v: lax}}}}]}})");
  create_map("forger", "lever", "{}");
  settle();
  EXPECT_EQ(value_of("forger", "limits"), "strict");
}

TEST_F(Serve, ARefusedTargetHoldsUpNoOtherAndRepeatsNoPatch) {
  create_namespace("several");
  for (const char* name : {"log-a", "log-c"}) create_map("several", name, "{v: x}");
  create(R"({apiVersion: v1, kind: ConfigMap, metadata: {namespace: several, name: log-b},
    immutable: true, data: {v: x}})");
  install(R"x({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: several},
    spec: {rules: [
      {name: make, match: {resources: {kinds: [ConfigMap], namespaces: [several], names: [list]}},
       generate: {foreach: [{list: "split(request.object.data.v, ',')", apiVersion: v1,
         kind: ConfigMap, namespace: several, name: "{{element}}", data: {data: {v: made}}}]}},
      {name: append, match: {resources: {kinds: [ConfigMap], namespaces: [several], names: [list]}},
       mutate: {targets: [{apiVersion: v1, kind: ConfigMap, namespace: several, name: "log-*"}],
         patchStrategicMerge: {data: {v: "{{target.data.v}}y"}}}}]}})x");
  create_map("several", "list", "{v: 'first,NOT VALID,last'}");
  EXPECT_SOON(value_of("several", "last") == "made" && value_of("several", "log-c") == "xy");
  EXPECT_TRUE(testing::consistently([] { return value_of("several", "log-a") == "xy"; }, 1s));
}

TEST_F(Serve, MutatesExistingObjectsOnceForEachWrite) {
  create_namespace("tally");
  create_map("tally", "count", "{v: x}");
  install(R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tally}
spec:
  rules:
    - name: count
      match: {resources: {kinds: [ConfigMap], namespaces: [tally], operations: [UPDATE]}}
      mutate:
        targets: [{apiVersion: v1, kind: ConfigMap, namespace: tally, name: count}]
        patchStrategicMerge: {data: {v: "{{target.data.v}}x"}})");
  create_map("tally", "bell", "{v: a}");
  settle();
  EXPECT_EQ(value_of("tally", "count"), "x");
  patch("configmaps/tally/bell", "{data: {v: b}}");
  EXPECT_SOON(value_of("tally", "count") == "xx");
  settle();
  stop();
  patch("configmaps/tally/bell", "{data: {v: c}}");
  start();
  EXPECT_SOON(value_of("tally", "count") == "xxx");
  settle();
  EXPECT_EQ(value_of("tally", "count"), "xxx");
}

}  // namespace
}  // namespace keelson::policy::serve
