#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/expr/cel.h"
#include "keelson/expr/cel_types.h"
#include "keelson/server/audit.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/functions/functions.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

const Value& pod() {
  static const Value object = parse_yaml(R"(
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, labels: {app: web}, annotations: {a/b: "1.5Gi", é: 2h}}
spec:
  priority: -9223372036854775808
  containers:
    - {name: a, image: "nginx:1.27", ports: [{containerPort: 80}], args: [x, "", 1.5, null, true]}
    - {name: b, image: "example.com:5000/b", securityContext: {privileged: true}}
  volumes: [{name: v, hostPath: {path: /}}]
)")
                                  .value();
  return object;
}

// Answers everything with the Pod.
class PodCluster : public policy::Cluster {
 public:
  using Text = std::string_view;
  Result<Value> get(Text /*version*/, Text /*kind*/, Text /*ns*/, Text /*name*/) override {
    return pod();
  }
  Result<std::vector<Value>> list(Text /*version*/, Text /*kind*/, Text /*ns*/) override {
    return std::vector{pod()};
  }
  Result<Value> call(const policy::ApiCall& /*call*/) override { return pod(); }
  Result<Value> global_entry(Text /*name*/) override { return pod(); }
};

class PodRoot : public jmespath::Root {
 public:
  Result<const Value*> find(std::string_view name) override { return pod().find(name); }
  Result<Value> whole() override { return pod(); }
};

Result<> check_position(const Error& error, std::string_view input) {
  if (error.code() >= 0 && std::cmp_less_equal(error.code(), input.size())) return {};
  return fail("an error points at byte {} of {}", error.code(), input.size());
}

Result<> check_built(const Value& value) {
  if (value.depth() > kMaxDepth) return fail("a result is {} levels deep", value.depth());
  if (value.weight() > 1U << 16U) return {};
  KEELSON_CHECK(parse_json(to_json(value)));
  return {};
}

}  // namespace

Verdict jmespath_expression(std::string_view input) {
  const auto expression = policy::compile_jmespath(input);
  if (!expression) {
    KEELSON_CHECK(check_position(expression.error(), input));
    return false;
  }
  if (expression->describe().empty()) return Error("it has no syntax tree");
  const Result<Value> result = expression->evaluate(pod());
  if (!result) return false;
  KEELSON_CHECK(check_built(*result));
  if (input.contains("random") || input.contains("time_")) return true;
  PodRoot root;
  const Result<Value> lazy = expression->evaluate(root);
  if (!lazy || to_json(*lazy) != to_json(*result)) return Error("a lazy root gives another result");
  return true;
}

Verdict cel_expression(std::string_view input) {
  const auto program =
      cel::Program::compile(input, {.variables = {"object", "n"}, .mutation_types = true});
  if (!program) {
    KEELSON_CHECK(check_position(program.error(), input));
    return false;
  }
  const auto type = cel::check_types(
      input, {.variables = {{"object", {}}, {"n", {"int"}}}, .mutation_types = true});
  if (!type) KEELSON_CHECK(check_position(type.error(), input));
  const std::array<cel::Datum, 2> variables = {pod(), Value(2)};
  const Result<cel::Datum> result = program->evaluate(variables);
  if (!result) return false;
  if (const Result<Value> value = result->to_json()) KEELSON_CHECK(check_built(*value));
  return true;
}

Verdict policy_document(std::string_view input) {
  using policy::RuleType;
  const Result<Value> document = parse_yaml(input);
  if (!document) return false;
  if (policy::is_exception(*document)) return policy::compile_exception(*document).has_value();
  const auto compiled = policy::compile_policy(*document);
  if (!compiled) return false;
  PodCluster cluster;
  const policy::Request request = policy::creation_of(pod());
  bool has_run = false;
  for (const RuleType type : {RuleType::mutate, RuleType::mutate_existing, RuleType::validate,
                              RuleType::generate, RuleType::remove}) {
    const auto result = evaluate(**compiled, type, request, {.cluster = cluster, .explain = true});
    KEELSON_CHECK(check_built(result.object));
    if (type != RuleType::mutate && result.object != pod()) return Error("it changed the object");
    has_run |= std::ranges::any_of(result.rules, [](const policy::RuleResult& rule) {
      return rule.status != policy::Status::error;
    });
  }
  return has_run;
}

Verdict audit_policy(std::string_view input) {
  const Result<Value> document = parse_yaml(input);
  if (!document) return false;
  const auto policy = audit::Policy::parse(*document);
  if (!policy) return false;
  for (const char* path : {"/api/v1/namespaces/a/pods/b/log", "/apis/apps/v1/deployments", "/x"}) {
    KEELSON_TRY(const Attributes asked, Attributes::parse("GET", path));
    if (policy->evaluate({.name = "u", .groups = {"g"}}, asked).level >
        audit::Level::request_response) {
      return Error("its level is none of the four");
    }
  }
  return true;
}

Verdict certificate(std::string_view input) {
  static const auto decode = policy::compile_jmespath("x509_decode(@)").value();
  std::string lines;
  for (std::size_t at = 0; at < input.size(); at += 48) {
    lines += encode_base64(input.substr(at, 48)) + "\n";
  }
  bool is_decoded = false;
  for (const char* type : {"CERTIFICATE", "CERTIFICATE REQUEST"}) {
    const Result<Value> decoded = decode.evaluate(
        Value(fmt::format("-----BEGIN {0}-----\n{1}-----END {0}-----\n", type, lines)));
    if (decoded) KEELSON_CHECK(check_built(*decoded));
    is_decoded |= decoded.has_value();
  }
  return is_decoded;
}

}  // namespace keelson::fuzz
