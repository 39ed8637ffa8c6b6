#include <gtest/gtest.h>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/rewrite.h"

namespace keelson::policy {
namespace {

constexpr std::string_view kPolicies = R"(apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: team}
spec:
  rules:
    - name: require
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: "{{ request.object.metadata.name }} needs a team"
        pattern: {metadata: {labels: {team: "?*"}}}
    - name: mark
      match: {any: [{resources: {kinds: [Service]}}]}
      mutate: {patchStrategicMerge: {metadata: {labels: {seen: "yes"}}}}
)";

constexpr std::string_view kResources = R"(
{apiVersion: v1, kind: Pod, metadata: {name: good, labels: {team: a}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bad}}
---
{apiVersion: v1, kind: Service, metadata: {name: ../front}}
)";

class PolicyCommands : public ::testing::Test {
 protected:
  testing::Outcome run(std::vector<std::string> arguments, std::string_view input = {}) const {
    arguments.insert(arguments.begin(), {KEELSON_BINARY, "policy"});
    return testing::run({.command = arguments, .input = std::string(input)}).value();
  }

  testing::Outcome apply(std::vector<std::string> flags,
                         std::string_view input = kResources) const {
    flags.insert(flags.begin(), {"apply", policies_, "-r", "-"});
    return run(flags, input);
  }

  testing::Outcome test(std::string_view body, std::vector<std::string> flags = {}) const {
    folder_.write("resources.yaml", kResources);
    folder_.write(
        "kyverno-test.yaml",
        fmt::format("policies: [policies.yaml]\nresources: [resources.yaml]\n{}\n", body));
    flags.insert(flags.begin(), {"test", folder_.path()});
    return run(flags);
  }

  const testing::TemporaryFolder& folder() const { return folder_; }

 private:
  testing::TemporaryFolder folder_;
  std::string policies_ = folder_.write("policies.yaml", kPolicies);
};

void expect_text(const std::string& text, std::string_view part) {
  EXPECT_TRUE(text.contains(part)) << "no \"" << part << "\" in:\n" << text;
}

std::string payload_policy(std::string_view expression) {
  return fmt::format(R"(apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {{name: small}}
spec:
  evaluation: {{mode: JSON}}
  validations:
    - expression: {}
)",
                     expression);
}

TEST_F(PolicyCommands, ApplyEvaluatesAndExplainsAJsonPayload) {
  const auto outcome =
      run({"apply", folder().write("small.yaml", payload_policy("object.size < 3")), "--explain",
           "--json", folder().write("payload.json", R"({"size": 4})")});
  EXPECT_EQ(outcome.exit_code, 1);
  expect_text(outcome.output, "object.size < 3 => false");
  expect_text(outcome.output, "pass: 0, fail: 1,");
}

TEST_F(PolicyCommands, ABadExpressionHasItsPlaceInTheFile) {
  const std::vector<std::pair<std::string, std::string>> places = {
      {"object.a == nope", "7:31"},
      {"'object.a == ''b'' && nope'", "7:41"},
      {">-\r\n        object.a ==\r\n        1 && nope", "9:14"},
  };
  for (const auto& [expression, place] : places) {
    const std::string file = folder().write("bad.yaml", payload_policy(expression));
    const std::string errors = run({"apply", file, "-r", "-"}).errors;
    expect_text(errors, fmt::format("bad.yaml:{}: spec.validations[0].expression: undeclared "
                                    "reference to 'nope'\n | object.a",
                                    place));
    expect_text(errors, " ^\n");
  }
}

TEST_F(PolicyCommands, ApplyPrintsFailuresAndKyvernosExitCodes) {
  const auto outcome = apply({});
  EXPECT_EQ(outcome.exit_code, 1);
  expect_text(outcome.output,
              "policy team -> resource default/Pod/bad failed:\n1 - require validation error: bad "
              "needs a team. rule require failed at path /metadata/labels/\n");
  expect_text(outcome.output, "\npass: 2, fail: 1, warn: 0, error: 0, skip: 0 \n");
  EXPECT_EQ(apply({"--audit-warn"}).exit_code, 0);
  EXPECT_EQ(apply({"--audit-warn", "--warn-exit-code=3"}).exit_code, 3);
  EXPECT_EQ(apply({"--warn-no-pass", "--warn-exit-code=4"}, "").exit_code, 4);
  expect_text(apply({"--explain"}).output, "request.object.metadata.name = \"bad\"");
  expect_text(apply({"--table"}).output, "default/Pod/bad");
}

TEST_F(PolicyCommands, ApplyGivesProgramsOnlyDocuments) {
  const Value report = parse_json(apply({"-p", "--output-format=json"}).output).value();
  EXPECT_EQ(report["summary"]["fail"], 1);
  EXPECT_EQ(report["results"][1]["resources"].items().front()["name"], "bad");
  const std::string piped = apply({"--stdin"}).output;
  const auto objects = parse_yaml_documents({piped}).value();
  ASSERT_EQ(objects.size(), 3);
  EXPECT_EQ(objects[2].value.at({"metadata", "labels", "seen"}), "yes");
  apply({"-o", folder().path("out")});
  expect_text(read_file(folder().path("out/.._front-mutated.yaml")).value(), "seen: \"yes\"");
  const std::string exceptions = folder().write("e.yaml", apply({"--generate-exceptions"}).output);
  expect_text(apply({"-e", exceptions}).output, "pass: 2, fail: 0, warn: 0, error: 0, skip: 1");
}

TEST_F(PolicyCommands, ApplyWarnsOfAKindThatIsMisspeltAndOfNoResources) {
  expect_text(apply({}, "{apiVersion: v1, kind: POD}").errors, "did you mean Pod?");
  expect_text(apply({}, "{apiVersion: v1, kind: Pod.}").errors, "<stdin>:1: ");
  expect_text(apply({}, "").errors, "warning: the files hold no resource");
  EXPECT_EQ(apply({}, "{apiVersion: serving.knative.dev/v1, kind: Service}").errors, "");
}

TEST_F(PolicyCommands, ApplyWritesSarifAndJunit) {
  const std::string file = folder().write("my pods.yaml", kResources);
  const auto outcome = apply({"-r", file, "--output-format", "sarif", "-v", "4"}, "");
  EXPECT_EQ(outcome.exit_code, 1);
  const Value log = parse_json(outcome.output).value();
  const Value& results = log["runs"].items().front()["results"];
  ASSERT_EQ(results.size(), 1U);
  EXPECT_EQ(results.items().front()["ruleId"], "team/require");
  const Value& place = results.items().front()["locations"].items().front()["physicalLocation"];
  EXPECT_TRUE(place.at({"artifactLocation", "uri"}).as_string().ends_with("/my%20pods.yaml"));
  EXPECT_EQ(place.at({"region", "startLine"}), 4);

  const std::string xml = apply({"--output-format", "junit"}).output;
  EXPECT_TRUE(xml.starts_with("<?xml") && xml.ends_with("</testsuites>\n")) << xml;
  expect_text(xml, R"(<testsuite name="team" tests="3" failures="1">)");
  expect_text(xml,
              "name=\"v1/Pod/default/bad\">\n   <failure message=\"validation error: bad needs");
}

TEST_F(PolicyCommands, ApplyReadsCrdsAndExceptionsAmongPolicies) {
  folder().write("policies.yaml", std::string(kPolicies) + R"(---
{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e}, spec: {
  exceptions: [{policyName: team, ruleNames: [require]}], match: {any: [{resources: {names: [bad]}}]}}}
---
{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: v}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [a.io], apiVersions: [v1], operations: [CREATE], resources: [geese]}]},
  validations: [{expression: '!has(object.metadata.namespace)'}]}})");
  EXPECT_EQ(apply({}).exit_code, 1);
  EXPECT_EQ(apply({"--exceptions-within-policies"}).exit_code, 0);
  const std::string crd = folder().write("crd.yaml",
                                         "{kind: CustomResourceDefinition, spec: {group: a.io, "
                                         "scope: Cluster, names: {kind: Goose, plural: geese}}}");
  expect_text(
      apply({"--crd-paths", crd}, "{apiVersion: a.io/v1, kind: Goose, metadata: {name: g}}").output,
      "pass: 1, fail: 0");
  expect_text(apply({"--envoy-payload", crd}).errors, "--envoy-payload is not supported");
}

TEST_F(PolicyCommands, ADeletingPolicyJudgesAPayloadWithoutMatchConstraints) {
  const std::string policy = folder().write("deleting.yaml", R"({apiVersion: policies.kyverno.io/v1,
    kind: DeletingPolicy, metadata: {name: old},
    spec: {schedule: "* * * * *", conditions: [{name: c, expression: "object.age > 3"}]}})");
  expect_text(run({"apply", policy, "--json", "-"}, R"({"age": 4})").output, "pass: 1, fail: 0");
  expect_text(run({"apply", policy, "--json", "-"}, R"({"age": 3})").output, "pass: 0, fail: 1");
}

TEST_F(PolicyCommands, ApplyKeepsTheOrderOfManyResources) {
  std::string stream;
  std::vector<Value> items;
  for (int i = 0; i < 10'000; ++i) {
    items.push_back(Value::map({{"apiVersion", "v1"}, {"kind", "Pod"}})
                        .with({"metadata", "name"}, fmt::format("pod-{}", i)));
    stream += "---\n" + to_yaml(items.back());
  }
  const std::string output = apply({}, stream).output;
  std::size_t at = 0;
  for (int i = 0; i < 10'000; ++i) at = output.find(fmt::format("Pod/pod-{} ", i), at);
  EXPECT_NE(at, std::string::npos);
  const Value list = Value::map({{"kind", "List"}, {"items", Value::array(items)}});
  EXPECT_TRUE(apply({}, to_json(list)).output == output);
}

TEST_F(PolicyCommands, ApplyPassesNullsThrough) {
  const auto outcome = apply(
      {"--stdin"},
      "{apiVersion: v1, kind: Service, metadata: {name: s, labels: null, annotations: null}}");
  expect_text(outcome.output, "annotations: null");
  expect_text(outcome.output, "seen: \"yes\"");
}

TEST_F(PolicyCommands, ApplyShowsProgressOnlyOnATerminal) {
  for (int i = 0; i < 20; ++i) folder().write(fmt::format("pods-{}.yml", i), kResources);
  std::vector<std::string> arguments = {"apply", folder().path("policies.yaml"), "-r",
                                        folder().path()};
  EXPECT_EQ(run(arguments).errors, "");
  const std::string line = fmt::format("'{}' policy '{}'", KEELSON_BINARY, join(arguments, "' '"));
  const auto shown = testing::run({.command = {"script", "-qec", line, "/dev/null"}}).value();
  expect_text(shown.output, "\r100% of the resources\r\x1b[K");
}

TEST_F(PolicyCommands, TestFailsWhenAnExpectedObjectIsNotMade) {
  folder().write("policies.yaml", R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy,
    metadata: {name: p}, spec: {rules: [
      {name: idle, match: &pods {resources: {kinds: [Pod]}},
       preconditions: [{key: a, operator: Equals, value: b}],
       generate: {apiVersion: v1, kind: Secret, name: s, namespace: a, data: {a: b}}},
      {name: broken, match: *pods, mutate: {patchesJson6902: "- {op: replace, path: /a, value: b}"}},
      {name: same, match: *pods, mutate: {targets: [{apiVersion: v1, kind: Service}],
       patchStrategicMerge: {kind: Service}}}]}})");
  for (const std::string_view result : {
           "rule: idle, resources: [good], generatedResource: missing.yaml",
           "rule: broken, Resources: [good], patchedresources: resources.yaml",
           "rule: idle, resources: [../front], generatedResource: resources.yaml",
           "rule: same, resources: [../front], patchedResources: resources.yaml",
       }) {
    const auto outcome = test(fmt::format("results: [{{policy: p, {}, result: pass}}]", result));
    EXPECT_EQ(outcome.exit_code, 1) << outcome.output;
  }
  const std::string_view no_object =
      "results: [{policy: p, rule: same, resources: [../front], result: pass}]";
  const auto warned = test(no_object);
  EXPECT_EQ(warned.exit_code, 0) << warned.output;
  expect_text(warned.errors, "pass is not checked");
  EXPECT_EQ(test(no_object, {"--strict"}).exit_code, 1);
  EXPECT_EQ(test("results: [{policy: p, rule: broken, resources: [good], result: pass}]").exit_code,
            1);
  folder().write("policies.yaml", kPolicies);
  EXPECT_EQ(
      test("results: [{policy: team, rule: mark, patchedResources: missing.yaml, result: pass}]")
          .exit_code,
      1);
}

TEST_F(PolicyCommands, PrintNothingThatTerminalsOrXmlCannotTake) {
  const auto outcome =
      apply({}, R"({apiVersion: v1, kind: Pod, metadata: {name: "é\e\u009b\uFFFF"}})");
  expect_text(outcome.output, "default/Pod/é??? failed");
}

TEST_F(PolicyCommands, FailWhenTheirOutputIsLost) {
  const std::string line = fmt::format("'{}' policy apply '{}' -r - -i >/dev/full", KEELSON_BINARY,
                                       folder().path("policies.yaml"));
  const auto outcome =
      testing::run({.command = {"sh", "-c", line}, .input = "{apiVersion: v1, kind: Service}"})
          .value();
  EXPECT_EQ(outcome.exit_code, 1);
  expect_text(outcome.errors, "cannot write to standard output");
}

TEST_F(PolicyCommands, ReadFilesAsPeopleSaveThem) {
  const std::string untidy = "# a comment\n---\n---\n" + std::string(kResources) + "---\n";
  EXPECT_EQ(apply({}, "\xEF\xBB\xBF" + replace_all(untidy, "\n", "\r\n")).output, apply({}).output);
}

TEST_F(PolicyCommands, NameTheFileAndLineOfAFault) {
  expect_text(apply({}, "a: b\n---\nc: [\n").errors, "<stdin>:1: not a Kubernetes object");
  expect_text(apply({"-e", folder().path("policies.yaml")}).errors, "policies.yaml:1: passed over");
  expect_text(apply({}, "\n\na: b: c\n").errors, "<stdin>:3: ");
  expect_text(test("results:\n- {policy: team, reslut: pass}").errors,
              "kyverno-test.yaml:4: results[0].reslut: unknown field");
  folder().write("policies.yaml", replace_all(kPolicies, "pattern:", "patern:"));
  const auto outcome = apply({});
  EXPECT_EQ(outcome.exit_code, 1);
  expect_text(outcome.errors, "policies.yaml:10: spec.rules[0].validate.patern: unknown field");
  folder().write("policies.yaml", R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy,
    metadata: {name: team}, spec: {rules: [{name: r, match: {resources: {kinds: [Pod]}},
    verifyImages: [{image: "*", key: "awskms:///alias/a"}]}]}})");
  expect_text(apply({}).errors, "verifyImages[0].key: KMS keys (awskms) are not supported");
  EXPECT_EQ(test("results: [{policy: team, result: skip}]").exit_code, 1);
  folder().write("policies.yaml", replace_all(kPolicies, "ClusterPolicy", "Clusterpolicy"));
  expect_text(apply({}).errors, "policies.yaml:1: passed over");
}

TEST_F(PolicyCommands, RunAPolicyThatKyvernoTolerates) {
  folder().write("policies.yaml", R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy,
    metadata: {name: p}, spec: {rules: [{name: r, match: {resources: {kinds: [Pod]}},
    context: [{name: data, imageRegistry: {reference: a}}], generate: {clone: {}},
    validate: {deny: {conditions: [{key: "{{data}}", operator: Equals, value: a, note: b}]}}}]}})");
  expect_text(apply({}).output, "fail: 0, warn: 0, error: 2");
  const auto outcome = apply({"--set", "data=a"});
  expect_text(outcome.output, "fail: 2, warn: 0, error: 0");
  expect_text(outcome.errors, "policies.yaml:4: spec.rules[0].validate.deny.conditions[0].note: ");
}

TEST_F(PolicyCommands, TestFailsWhatIsNotAsExpected) {
  const auto code = [&](std::string_view result, std::vector<std::string> flags = {}) {
    return test(fmt::format("results: [{{policy: team, rule: require, {}}}]", result),
                std::move(flags))
        .exit_code;
  };
  EXPECT_EQ(code("resources: [default/bad], result: fail"), 0);
  EXPECT_EQ(code("resource: bad, status: fail"), 0);
  EXPECT_EQ(code("resources: [good], result: fail"), 1);
  EXPECT_EQ(code("resources: [bad], result: pass"), 1);
  EXPECT_EQ(code("resources: [good, bad], result: pass", {"-t", "resource=good"}), 0);
  EXPECT_EQ(code("resources: [bad], result: fail, operation: DELETE"), 1);
  EXPECT_EQ(code("resourceSpecs: [{kind: Service, name: ../front}], result: fail"), 1);
  EXPECT_EQ(code("resources: [../front], result: pass"), 0);
  EXPECT_EQ(code("resources: [../front], result: pass", {"--strict"}), 1);
  EXPECT_EQ(code("resources: [../front], result: skip", {"--strict"}), 0);
  expect_text(test("results: []").errors, "checks nothing");
  EXPECT_EQ(test("results: []", {"--require-tests"}).exit_code, 1);
  EXPECT_EQ(code("resources: [bad], result: fail", {"-t", "policy=typo", "--require-tests"}), 1);
  const std::string check = "checks: [{match: {resource: {metadata: {name: bad}}}, ";
  EXPECT_EQ(
      test(check + "assert: {status: fail, \"(contains(message, 'team'))\": true}}]").exit_code, 0);
  EXPECT_EQ(test(check + "error: {status: fail}}]").exit_code, 1);
}

TEST_F(PolicyCommands, TestShowsHowAPatchedResourceDiffers) {
  folder().write(
      "patched.yaml",
      "{apiVersion: v1, kind: Service, metadata: {name: ../front, labels: {seen: <no>}}}");
  const std::string_view body =
      "results: [{policy: team, rule: mark, kind: Service, patchedResources: patched.yaml, "
      "result: pass}]";
  expect_text(test(body).output,
              "- metadata.labels.seen: \"<no>\"\n+ metadata.labels.seen: \"yes\"\n");
  expect_text(test(body, {"-o", "junit"}).output, "&quot;&lt;no&gt;&quot;");
  const Value rows = parse_json(test(body, {"-o", "json"}).output).value();
  EXPECT_EQ(rows.items().front()["REASON"], "Resource diff");
}

TEST_F(PolicyCommands, TestAnswersContextFromItsFiles) {
  folder().write("policies.yaml", R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy,
    metadata: {name: p}, spec: {rules: [{name: r, match: {resources: {kinds: [Pod]}}, context: [
      {name: a, configMap: {name: c}}, {name: b, globalReference: {name: g.first}},
      {name: c, apiCall: {urlPath: /apis/x, jmesPath: v}},
      {name: d, apiCall: {urlPath: /api/v1/namespaces/default/pods, jmesPath: length(items)}}],
    validate: {deny: {conditions: [{key: "{{a.data.k}}-{{b}}-{{c}}-{{d}}", operator: Equals,
                                    value: v-7-8-2}]}}}]}})");
  folder().write("cluster.yaml",
                 "spec: {resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, "
                 "data: {k: v}}]}");
  const auto outcome = test(R"(clusterResources: [cluster.yaml]
apiCallResponses: [{urlPath: /apis/x, response: {body: {v: 8}}}]
globalContextEntries: [{name: g, data: {l: [7]}, projections: [{name: first, path: "l[0]"}]}]
results: [{policy: p, resources: [good], result: fail}])");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.output << outcome.errors;
}

TEST_F(PolicyCommands, FilesAnswerWhatCelAsksOfServicesAndRegistries) {
  folder().write("policies.yaml", R"cel(
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: p}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: http.Get('http://127.0.0.1/a').v + http.post('http://127.0.0.1/a', {}).v == 'gp'
    - expression: resource.Post('v1', 'configmaps', 'shop', {}).v == 'made'
    - expression: globalContext.Get('g', 'first') == 'x' && globalContext.get('g').size() == 2
    - expression: image.GetMetadata('nginx:1').config.os == 'linux'
    - expression: object.metadata.name == 'good' || image.GetMetadata('other').tag == '1'
)cel");
  folder().write("context.yaml",
                 "{kind: Context, spec: {images: [{image: 'nginx:1', config: {os: linux}}]}}");
  const std::string body = R"(
apiCallResponses:
  - {url: "http://127.0.0.1/a", method: GET, response: {body: {v: g}}}
  - {url: "http://127.0.0.1/a", method: POST, response: {body: {v: p}}}
  - {urlPath: /api/v1/namespaces/shop/configmaps, method: POST, response: {body: {v: made}}}
globalContextEntries: [{name: g, data: [x, z], projections: [{name: first, path: "[0]"}]}]
results:
  - {policy: p, resources: [good], result: pass}
  - {policy: p, resources: [bad], result: error}
)";
  expect_text(test(body + "context: context.yaml").output, "2 tests passed and 0 tests failed");
  expect_text(test(body).output, "Want pass, got error");
}

}  // namespace
}  // namespace keelson::policy
