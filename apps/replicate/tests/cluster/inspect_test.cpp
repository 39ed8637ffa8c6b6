#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/testing/relay.h"

#include "apps/replicate/tests/cluster/cluster.h"

namespace keelson::replicate {
namespace {

constexpr std::string_view kRefusingPolicy = R"(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: locked}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations:
    - expression: request.namespace != 'why-locked'
      messageExpression: "'not here: ' + object.data.password"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: locked}
spec: {policyName: locked, validationActions: [Deny]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: events}
rules: [{apiGroups: [""], resources: [events], verbs: [create, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: events}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: events}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: replicator}]
)";

constexpr std::string_view kSources = R"(
apiVersion: v1
kind: Secret
metadata:
  namespace: why
  name: key
  annotations:
    ~/replicate-to: why-good, why-locked, why-excluded, why-othre
    ~/replicate-to-matching: stage=none
stringData: {password: hunter22}
---
apiVersion: v1
kind: Secret
metadata: {namespace: why, name: typo, annotations: {replicator.mittwald.de/replicate-to: why-good}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: why-other, name: asks, annotations: {~/replicate-from: why/key}}
)";

// Whether one line has all of the parts.
bool has_line(std::string_view text, const std::vector<std::string_view>& parts) {
  return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
    return std::ranges::all_of(parts, [&](std::string_view part) { return line.contains(part); });
  });
}

TEST_F(Replicate, SaysWhyEachNamespaceGetsACopyOrNot) {
  make_namespaces({"why", "why-good", "why-locked", "why-excluded", "why-other"});
  kubectl_apply(kRefusingPolicy);
  const auto ask = [](std::vector<std::string> words) {
    words.insert(words.begin(), {KEELSON_BINARY, "replicate"});
    words.insert(words.end(),
                 {"--exclude-namespaces=excluded", "--kubeconfig=" + cluster().kubeconfig()});
    const testing::Outcome outcome = testing::run({.command = words}).value();
    EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
    EXPECT_FALSE(outcome.output.contains("hunter22") || outcome.output.contains("aHVudGVyMjI"));
    return outcome.output;
  };
  ASSERT_TRUE(testing::eventually([] {
    const Result<std::string> made = cluster().kubectl(
        {"create", "secret", "generic", "probe", "-n", "why-locked", "--dry-run=server"});
    return !made && made.error().message().contains("locked' with binding");
  }));
  kubectl_apply(kSources);
  EXPECT_TRUE(has_line(ask({"explain", "-n", "why", "secret/key"}), {"why-good/key", "pending"}));
  EXPECT_TRUE(get("secrets/why-good/key").is_null());

  start({"--exclude-namespaces=excluded"});
  ASSERT_TRUE(becomes("secrets/why-good/key", "data: {password: aHVudGVyMjI=}"));
  for (const std::string reason : {"CopyRefused", "MisspeltAnnotation"}) {
    ASSERT_TRUE(testing::eventually([&] {
      return cluster()
                 .get("/api/v1/namespaces/why/events?fieldSelector=reason=" + reason)["items"]
                 .size() > 0;
    })) << reason;
  }

  using Row = std::pair<std::vector<std::string>, std::vector<std::vector<std::string_view>>>;
  for (const auto& [words, lines] : std::vector<Row>{
           {{"explain", "-n", "why", "secret/key"},
            {{"why-good/key", "up to date", "replicate-to matches"},
             {"why-locked/key", "refused", "denied the request"},
             {"why-excluded/key", "not copied", "--exclude-namespaces"},
             {"why-other/asks", "not copied", "replication-allowed"},
             {"NamespaceMissing", "why-othre", "did you mean why-other?"},
             {"NoMatch", "replicate-to-matching"}}},
           {{"explain", "-n", "why", "secret/key", "--to=default,nowhere"},
            {{"default/key", "neither replicate-to"}, {"nowhere/key", "no such namespace"}}},
           {{"explain", "-n", "why-good", "secret", "key"},
            {{"is a copy"}, {"why/key", "up to date"}}},
           {{"explain", "-n", "why-good", "secret/typo"},
            {{"does not exist"}, {"why/typo", "did you mean replicator.v1.mittwald.de/"}}},
           {{"status"},
            {{"Secret", "why/key", "1/3"},
             {"why-locked/key", "CopyRefused"},
             {"why/typo", "MisspeltAnnotation"},
             {"why-other/asks", "PullRefused"}}}}) {
    const std::string output = ask(words);
    for (const auto& parts : lines)
      EXPECT_TRUE(has_line(output, parts)) << parts[0] << "\n" << output;
  }

  for (const char* object : {"why/key", "why/typo", "why-other/asks"})
    remove(std::string("secrets/") + object);
  EXPECT_TRUE(becomes("secrets/why-good/key", "null"));
  EXPECT_TRUE(cluster().kubectl({"delete", "clusterrolebinding", "events"}));
}

TEST_F(Replicate, AnInspectionThatCannotBeWholePrintsNothing) {
  const std::string admin = "--kubeconfig=" + cluster().kubeconfig();
  const auto expect_error = [](const testing::Outcome& outcome, std::string_view cause) {
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_EQ(outcome.output, "");
    EXPECT_TRUE(outcome.errors.contains(cause)) << outcome.errors;
    EXPECT_EQ(std::ranges::count(outcome.errors, '\n'), 1) << outcome.errors;
  };
  const auto ask = [](std::vector<std::string> words) {
    words.insert(words.begin(), {KEELSON_BINARY, "replicate"});
    return testing::Process::start({.command = std::move(words)}).value();
  };
  expect_error(ask({"explain", admin, "a/b/c"}).wait().value(), "KIND/NAME");
  expect_error(ask({"explain", admin, "-n", "a/b", "cm/c"}).wait().value(), "--namespace");
  expect_error(ask({"explain", admin, "--to=team-.*", "cm/c"}).wait().value(), "--to");
  expect_error(ask({"explain", admin, "limits/c"}).wait().value(), "--replicate-resources");

  const std::string limited = "--kubeconfig=" + cluster().kubeconfig("replicator");
  expect_error(ask({"status", limited, "--replicate-resources=pods"}).wait().value(),
               R"(cannot list resource "pods")");

  testing::Relay relay(cluster().port());
  relay.stall_all();
  testing::Process waiting =
      ask({"status", "--kubeconfig=" + cluster().kubeconfig("admin", relay.port())});
  ASSERT_TRUE(testing::eventually([&] { return relay.connections() > 0; }));
  expect_error(waiting.stop(SIGINT).value(), "interrupted");
}

}  // namespace
}  // namespace keelson::replicate
