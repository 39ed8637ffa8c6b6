#include <gtest/gtest.h>

#include "keelson/value/json.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/offline/file_cluster.h"
#include "apps/policy/offline/offline_evaluation.h"
#include "apps/policy/suite/assertion.h"

namespace keelson::policy {
namespace {

Value yaml(std::string_view text) { return parse_yaml(text).value(); }

Value plain_pod() {
  return yaml(R"({apiVersion: v1, kind: Pod, metadata: {name: web, namespace: default},
                  spec: {containers: [{name: app, image: "nginx:1.27"}]}})");
}

// From {name, kind, metadata, spec, rules}.
Value policy_document(const Value& brief) {
  const Value pods = yaml("match: {any: [{resources: {kinds: [Pod]}}]}");
  std::vector<Value> rules;
  for (const Value& rule : brief["rules"].items()) {
    rules.push_back(rule.contains("match") ? rule : overlay(pods, rule));
  }
  return Value::map({{"apiVersion", "kyverno.io/v1"},
                     {"kind", brief.contains("kind") ? brief["kind"] : "ClusterPolicy"},
                     {"metadata", brief["metadata"].with("name", brief["name"])},
                     {"spec", brief["spec"].with("rules", Value::array(rules))}});
}

// From {kind, name, namespace, spec}.
Document cel_document(const Value& brief) {
  const std::string_view kind = brief["kind"].as_string();
  Value spec = brief["spec"];
  if (kind.ends_with("Policy") && !spec.contains("matchConstraints")) {
    spec = overlay(spec, yaml(R"(matchConstraints: {resourceRules: [
        {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]})"));
  }
  const Value metadata =
      Value::map({{"name", brief["name"]},
                  {"namespace", brief.contains("namespace") ? brief["namespace"] : "default"}});
  const std::string_view group =
      kind.contains("Admission") ? "admissionregistration.k8s.io/v1" : "policies.kyverno.io/v1";
  return {
      Value::map({{"apiVersion", group}, {"kind", kind}, {"metadata", metadata}, {"spec", spec}}),
      std::make_shared<const InputFile>()};
}

Result<OfflineEvaluation> offline_evaluation_of(const Value& example) {
  OfflineEvaluation offline;
  offline.kyverno_compat = example["compat"].as_bool();
  if (example.contains("rules")) {
    KEELSON_TRY(auto policy, compile_policy(policy_document(example)));
    offline.policies.push_back(std::move(policy));
  }
  std::vector<Document> documents;
  for (const Value& brief : example["documents"].items()) documents.push_back(cel_document(brief));
  KEELSON_CHECK(offline.add_policies(documents));
  KEELSON_CHECK(offline.add_exceptions(documents));
  if (!offline.refused.empty()) return offline.refused.front().error;
  for (const Value& spec : example["exceptions"].items()) {
    const Value head =
        yaml("{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e}}");
    KEELSON_TRY(auto exception, compile_exception(head.with("spec", spec)));
    offline.exceptions.push_back(std::move(exception));
  }
  KEELSON_TRY(offline.values, ValuesFile::parse(Field(example["values"])));
  const Field user(example["user"]);
  offline.requester = {user["userInfo"].value(), user["roles"].texts(),
                       user["clusterRoles"].texts()};
  return offline;
}

void expect_results(const Value& example, const ResourceResult& evaluated) {
  std::vector<std::string> want = Field(example["want"]).texts();
  std::vector<std::string> got;
  std::vector<Value> outputs;
  for (const PolicyResult& result : evaluated.results) {
    for (const RuleResult& rule : result.rules) {
      const std::string& name = rule.rule->name().empty() ? result.policy->name : rule.rule->name();
      const std::string head = fmt::format("{} {}", name, status_name(rule.status));
      const std::string wanted = got.size() < want.size() ? want[got.size()] : "";
      const bool fits = wanted == head || (wanted.starts_with(head + ": ") &&
                                           rule.message.contains(wanted.substr(head.size() + 2)));
      got.push_back(fits ? wanted : head + ": " + rule.message);
      for (const Generated& generated : rule.generated) outputs.push_back(generated.object);
      if (!rule.patched_target.is_null()) outputs.push_back(rule.patched_target);
    }
  }
  EXPECT_EQ(got, want);
  EXPECT_EQ(check_assertion(example["mutated"], evaluated.mutated).value(), "");
  EXPECT_EQ(check_assertion(example["outputs"], Value::array(outputs)).value(), "");
}

TEST(PolicyLanguage, GivesTheResultsOfEveryCase) {
  const auto examples = load_documents(std::vector<std::string>{
      "apps/policy/tests/language_cases.yaml", "apps/policy/tests/cel_cases.yaml"});
  ASSERT_TRUE(examples) << examples.error().message();
  ASSERT_FALSE(examples->empty());
  for (const Document& document : *examples) {
    const Value& example = document.value;
    SCOPED_TRACE(example["name"].as_string());
    const Result<OfflineEvaluation> offline = offline_evaluation_of(example);
    ASSERT_TRUE(offline) << offline.error().message();
    FileCluster cluster({.objects = example["objects"],
                         .namespaces = offline->values.namespaces(),
                         .is_whole = example.contains("documents")});
    Value resource = example.contains("instead") ? example["instead"] : plain_pod();
    if (example.contains("resource")) resource = overlay(resource, example["resource"]);
    expect_results(example, evaluate_resource(*offline, resource, {cluster, cluster}));
  }
}

TEST(PolicyLanguage, RefusesAPolicyByTheFieldAtFault) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"validate: {patern: {}}", ".validate.patern: unknown field"},
      {"validate: {message: m}", ".validate: needs one of pattern"},
      {"verifyImages: [{}]", ".verifyImages[0]: An image reference is required"},
      {"validate: {manifests: {}}", ".validate.manifests.attestors: is required"},
      {"validate: {assert: {(cel;true): true}}", R"x(.validate.assert: "(cel;true)": CEL in)x"},
      {"context: [{name: a, imageRegistry: {}}]",
       ".context[0].imageRegistry.reference: is required"},
      {"validate: {failureAction: Block}", ".validate.failureAction: must be one of"},
      {"validate: {deny: {conditions: [{operator: Is}]}}",
       ".validate.deny.conditions[0].operator: there is no operator"},
      {"validate: {pattern: {a: '{{ b[ }}'}}", ".validate.pattern: incorrect query"},
      {"mutate: {patchStrategicMerge: {a: $(HOME)}}", ".mutate.patchStrategicMerge: the reference"},
      {"mutate: {patchesJson6902: 'op: add'}", ".mutate.patchesJson6902: must be a list"},
      {"match: {resources: {kinds: Pod}}", ".match.resources.kinds: must be a list"},
      {"match: {resources: {names: [a]}}, validate: {deny: {}}", ".match: needs at least one kind"},
  };
  for (const auto& [rule, fault] : faults) {
    const auto policy = offline_evaluation_of(yaml("{name: p, rules: [{name: r, " + rule + "}]}"));
    ASSERT_FALSE(policy) << rule;
    EXPECT_TRUE(policy.error().message().starts_with("spec.rules[0]" + fault))
        << policy.error().message();
  }
}

TEST(PolicyLanguage, CountsTheWorkOfALoopTowardsItsRule) {
  const Value pod =
      plain_pod().with({"spec", "list"}, Value::array(std::vector<Value>(20'000, "abc")));
  for (const std::string check : {
           "deny: {conditions: [{key: '{{length(request.object.spec.list[?a])}}', operator: "
           "Equals, value: 1}]}",
           "deny: {conditions: [{key: '{{request.object.spec.list}}', operator: Equals, value: "
           "1}]}",
           "pattern: {kind: Pod}",
       }) {
    const Value loop = yaml("{list: request.object.spec.list, " + check + "}");
    const Value rule = yaml("name: r").with({"validate", "foreach"}, Value::array({loop}));
    const OfflineEvaluation offline =
        offline_evaluation_of(yaml("name: p").with("rules", Value::array({rule}))).value();
    FileCluster cluster({});
    expect_results(yaml("want: ['r error: more than 1000000 steps']"),
                   evaluate_resource(offline, pod, {cluster, cluster}));
  }
}

TEST(PolicyLanguage, MutatesEachOfManyElementsWithinTheLimit) {
  std::vector<Value> containers(6000);
  for (std::size_t i = 0; i < containers.size(); ++i) {
    containers[i] =
        Value::map({{"name", fmt::format("c{}", i)}, {"image", "registry.example/app"}});
  }
  const Value pod = plain_pod().with({"spec", "containers"}, Value::array(containers));
  const OfflineEvaluation offline = offline_evaluation_of(yaml(R"(
    name: p
    rules:
      - name: r
        mutate:
          foreach:
            - list: request.object.spec.containers
              patchStrategicMerge: {spec: {containers: [{(name): "{{element.name}}", tty: true}]}}
            - list: request.object.spec.containers
              patchStrategicMerge: {metadata: {labels: {"{{element.name}}": seen}}}
            - list: request.object.spec.containers
              patchesJson6902: "- {op: add, path: '/spec/containers/{{elementIndex}}/stdin', value: true}")"))
                                        .value();
  FileCluster cluster({});
  const ResourceResult evaluated = evaluate_resource(offline, pod, {cluster, cluster});
  expect_results(yaml("want: [r pass]"), evaluated);
  for (Value& container : containers) container = container.with("tty", true).with("stdin", true);
  EXPECT_TRUE(evaluated.mutated.at({"spec", "containers"}) == Value::array(containers));
  EXPECT_EQ(evaluated.mutated.at({"metadata", "labels"}).size(), containers.size());
}

TEST(PolicyLanguage, LooksOnlyAtTheExceptionsThatReachARequest) {
  const OfflineEvaluation offline = offline_evaluation_of(yaml(R"(
    name: p
    rules: [{name: r, validate: {deny: {}}}]
    exceptions:
      - {exceptions: &p [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {names: [db]}}]}}
      - {exceptions: *p, match: {any: [{resources: {namespaces: [other]}}, {resources: {names: [w*]}}]}}
      - {exceptions: *p, match: {all: [{resources: {namespaces: [other], names: [web]}}]}}
      - {exceptions: [{policyName: q, ruleNames: [r]}], match: {any: [{resources: {kinds: [Pod]}}]}}
      - {exceptions: *p, match: {any: [{resources: {namespaces: [d*], name: web}}]}})"))
                                        .value();
  const auto all = offline.exceptions.begin();
  EXPECT_EQ(offline.exceptions.reaching(*offline.policies.front(), creation_of(plain_pod())),
            (std::vector{all[1].get(), all[4].get()}));
}

TEST(PolicyLanguage, EnforcesAnErrorWhereverItArises) {
  const Value pod =
      plain_pod().with({"spec", "list"}, Value::array(std::vector<Value>(20'000, "abc")));
  const Value broken = yaml(R"(
    - name: precondition
      preconditions: [{key: '{{request.object.nope}}', operator: Equals, value: 1}]
      validate: {deny: {}}
    - name: limit
      validate: {foreach: [{list: request.object.spec.list, pattern: {kind: Pod}}]})");
  for (const std::string_view action : {"Enforce", "Audit"}) {
    const Value brief = yaml("name: p").with({"spec", "validationFailureAction"}, action);
    const auto policy = compile_policy(policy_document(brief.with("rules", broken))).value();
    FileCluster cluster({});
    const PolicyResult result = evaluate(*policy, RuleType::validate, creation_of(pod), {cluster});
    ASSERT_EQ(result.rules.size(), 2U);
    for (const RuleResult& rule : result.rules) {
      EXPECT_EQ(rule.status, Status::error) << rule.rule->name();
      EXPECT_EQ(rule.enforced, action == "Enforce") << rule.rule->name();
    }
  }
}

// It has nothing until it is told to, and notes what it is asked.
class SlowCluster : public Cluster {
 public:
  Result<Value> get(std::string_view /*api_version*/, std::string_view kind, std::string_view ns,
                    std::string_view name) override {
    return reply(fmt::format("{} {}/{}", kind, ns, name));
  }
  Result<std::vector<Value>> list(std::string_view /*api_version*/, std::string_view kind,
                                  std::string_view ns) override {
    KEELSON_TRY(Value object, reply(fmt::format("{} {}", kind, ns)));
    return std::vector{object};
  }
  Result<Value> call(const ApiCall& call) override { return reply(call.url); }
  Result<Value> global_entry(std::string_view name) override { return reply(std::string(name)); }

  std::vector<std::string> asked;
  bool loaded = true;

 private:
  Result<Value> reply(std::string question) {
    asked.push_back(std::move(question));
    if (!loaded) return Error("not yet", kNotLoaded);
    return plain_pod().with("data", "answer");
  }
};

struct Lookup {
  std::vector<std::string> asked;
  Status status;
  bool incomplete;
};

// Denies when the context entry has the cluster's answer.
Lookup look_up(std::string_view kind, const std::string& entry, std::string_view hostname = "",
               bool loaded = true) {
  const Value brief = yaml(R"({name: p, rules: [{name: r, context: [
      {name: unused, configMap: {name: unused}}, {name: x, )" +
                           entry + R"(}],
      validate: {deny: {conditions: [{key: "{{x.data}}", operator: Equals, value: answer}]}}}]})");
  const auto policy = compile_policy(policy_document(brief.with("kind", kind))).value();
  SlowCluster cluster;
  cluster.loaded = loaded;
  const Request request = creation_of(plain_pod().with({"spec", "hostname"}, hostname));
  const PolicyResult result = evaluate(*policy, RuleType::validate, request, {cluster});
  return {cluster.asked, result.rules.at(0).status, result.incomplete};
}

using Asked = std::vector<std::string>;

TEST(PolicyContext, IsIncompleteUntilLoadedEvenWithADefault) {
  const std::string entry = "apiCall: {urlPath: /api/v1/nodes, default: {data: other}}";
  const Lookup first = look_up("ClusterPolicy", entry, "", false);
  EXPECT_TRUE(first.incomplete);
  EXPECT_EQ(first.asked, Asked{"/api/v1/nodes"});
  const Lookup second = look_up("ClusterPolicy", entry);
  EXPECT_FALSE(second.incomplete);
  EXPECT_EQ(second.status, Status::fail);
}

TEST(PolicyContext, KeepsUsersTextWithinItsPartOfAUrl) {
  const auto url = [](const std::string& path, std::string_view text) {
    const std::string written = replace_all(path, "X", "{{request.object.spec.hostname}}");
    return look_up("ClusterPolicy", "apiCall: {urlPath: '" + written + "'}", text).asked;
  };
  EXPECT_EQ(url("/api/v1/nodes/X", "../secrets?a"), Asked{});
  EXPECT_EQ(url("/api/v1/nodes/X", "a?b%2F"), Asked{"/api/v1/nodes/a%3Fb%252F"});
  EXPECT_EQ(url("/api/v1/nodes/XX", "."), Asked{});
  EXPECT_EQ(url("/api/v1/nodes/Xa", ""), Asked{"/api/v1/nodes/a"});
  EXPECT_EQ(url("/apis/X/jobs", "batch/other"), Asked{});
  EXPECT_EQ(url("api/v1/pods?labelSelector=a in (X,c)", "b"),
            Asked{"/api/v1/pods?labelSelector=a%20in%20(b,c)"});
  EXPECT_EQ(url("/api/v1/pods?labelSelector=X", "a=b&c"),
            Asked{"/api/v1/pods?labelSelector=a%3Db%26c"});
  EXPECT_EQ(url("/apis/X/jobs", "batch/v1"), Asked{"/apis/batch/v1/jobs"});
  EXPECT_EQ(url("/api/v1/nodes/X", ".."), Asked{});
  EXPECT_EQ(url("/api/v1/nodes/X", ""), Asked{});
}

TEST(PolicyContext, TellsThePolicysTextFromTheRequestsThroughVariables) {
  const auto url = [](const std::string& variable, std::string_view text,
                      const std::string& path = "{{x}}") {
    const std::string entries =
        "variable: " + variable + "}, {name: x, apiCall: {urlPath: '" + path + "'}";
    return look_up("ClusterPolicy", replace_all(entries, "HOST", "request.object.spec.hostname"),
                   text)
        .asked;
  };
  for (const std::string built : {
           "{value: '/api/v1/nodes/{{HOST}}'}",
           "{value: {path: '/api/v1/nodes/{{HOST}}'}, jmesPath: path}",
           R"x({jmesPath: "join('/', ['/api/v1', 'nodes', HOST])"})x",
           R"x({jmesPath: "request.nope || join('', ['/api/v1/nodes/', HOST])"})x",
           "{jmesPath: request.nope, default: '/api/v1/nodes/{{HOST}}'}",
       }) {
    EXPECT_EQ(url(built, "a?b"), Asked{"/api/v1/nodes/a%3Fb"}) << built;
    EXPECT_EQ(url(built, "a/proxy"), Asked{}) << built;
  }
  const std::string table = "{value: {a: /api/v1/pods, b: /api/v1/nodes}}";
  EXPECT_EQ(url(table, "b", "{{x.{{HOST}}}}"), Asked{"/api/v1/nodes"});
  EXPECT_EQ(url(table, "a", "{{lookup(x, HOST)}}"), Asked{"/api/v1/pods"});
  EXPECT_EQ(url(R"x({jmesPath: "HOST == 'a' && '/api/v1/pods' || '/api'"})x", "a"),
            Asked{"/api/v1/pods"});
  EXPECT_EQ(url(R"x({jmesPath: "'{{HOST}}'"})x", "/api/v1/secrets"), Asked{});
  EXPECT_EQ(url("{jmesPath: base64_decode(HOST)}", "L2FwaS92MQ=="), Asked{});
}

TEST(PolicyContext, GivesTheDefaultForALookupThatIsRefused) {
  for (const std::string_view text : {"", "a/b"}) {
    const Lookup lookup =
        look_up("ClusterPolicy",
                "apiCall: {urlPath: '/api/v1/nodes/{{request.object.spec.hostname}}', default: "
                "{data: answer}}",
                text);
    EXPECT_EQ(lookup.asked, Asked{});
    EXPECT_EQ(lookup.status, Status::fail);
  }
}

TEST(PolicyContext, ConfinesANamespacedPolicy) {
  for (const std::string inside :
       {"configMap: {name: a}",
        "apiCall: {urlPath: /apis/apps/v1/namespaces/default/deployments}"}) {
    EXPECT_EQ(look_up("Policy", inside).status, Status::fail) << inside;
  }
  for (const std::string outside : {
           "configMap: {name: a, namespace: other}",
           "apiCall: {urlPath: /api/v1/secrets}",
           "apiCall: {urlPath: /api/v1/namespaces/other/secrets}",
           "apiCall: {urlPath: /api/v1/namespaces/default/../other/secrets}",
           "apiCall: {urlPath: /api/v1/namespaces/default/%2E%2E/other/secrets}",
           "apiCall: {urlPath: /api/v1/nodes/a/proxy/namespaces/default/pods}",
           "apiCall: {service: {url: /api/v1/namespaces/default/pods}}",
           "globalReference: {name: a}",
       }) {
    const Lookup lookup = look_up("Policy", outside);
    EXPECT_EQ(lookup.status, Status::error) << outside;
    EXPECT_EQ(lookup.asked, Asked{}) << outside;
  }
  const OfflineEvaluation offline = offline_evaluation_of(yaml(R"({name: p, kind: Policy, rules: [
    {name: a, generate: {apiVersion: v1, kind: Secret, name: s, namespace: other, data: {a: b}}},
    {name: b, generate: {apiVersion: v1, kind: Node, name: s, namespace: default, data: {a: b}}},
    {name: c, generate: {kind: Secret, name: s, namespace: default, clone: {namespace: other, name: s}}}]})"))
                                        .value();
  SlowCluster cluster;
  expect_results(yaml("{want: ['a error: cannot reach', 'b error: cannot reach', "
                      "'c error: cannot reach'], outputs: []}"),
                 evaluate_resource(offline, plain_pod(), {cluster, cluster}));
  const Value elsewhere = plain_pod().with({"metadata", "namespace"}, "other");
  EXPECT_TRUE(evaluate_resource(offline, elsewhere, {cluster, cluster}).results.empty());
}

TEST(PolicyTraits, CountWhatMatchConditionsRead) {
  const auto with_condition = [](const std::string& expression) {
    return offline_evaluation_of(
        yaml("{name: p, rules: [{name: r, validate: {deny: {}}}], spec: {webhookConfiguration: "
             "{matchConditions: [{name: a, expression: \"" +
             expression + "\"}]}}}"));
  };
  const auto reads_requester = [&](const std::string& expression) {
    return with_condition(expression).value().policies.at(0)->rules.at(0)->traits().reads_requester;
  };
  EXPECT_TRUE(reads_requester("request.userInfo.username != 'a'"));
  EXPECT_FALSE(reads_requester("request.name != 'a'"));
  EXPECT_TRUE(reads_requester("authorizer.path('/').check('get').allowed()"));
}

TEST(PolicyTraits, TellWhatARuleMatchesAndEnforces) {
  const OfflineEvaluation offline = offline_evaluation_of(yaml(R"({name: p, rules: [{name: r,
    match: {any: [{resources: {kinds: [v1/Pod/exec], operations: [CONNECT]}, roles: [a]}]},
    validate: {deny: {}, failureActionOverrides: [{action: Enforce, namespaces: [def*]}]}}]})"))
                                        .value();
  const RuleTraits& traits = offline.policies.at(0)->rules.at(0)->traits();
  ASSERT_EQ(traits.interests.size(), 1);
  EXPECT_TRUE(traits.interests[0].covers(resources::pods(), "exec"));
  EXPECT_FALSE(traits.interests[0].covers(resources::pods(), ""));
  EXPECT_EQ(traits.interests[0].operations, std::vector{Operation::connect});
  EXPECT_TRUE(traits.reads_requester && traits.may_enforce);
  SlowCluster cluster;
  Request request = creation_of(plain_pod());
  request.operation = Operation::connect;
  request.subresource = "exec";
  for (const std::string ns : {"default", "other"}) {
    request.ns = ns;
    const auto result = evaluate(*offline.policies[0], RuleType::validate, request, {cluster});
    EXPECT_EQ(result.rules.at(0).enforced, ns == "default");
  }
}

}  // namespace
}  // namespace keelson::policy
