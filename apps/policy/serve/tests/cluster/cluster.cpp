#include "apps/policy/serve/tests/cluster/cluster.h"

#include <algorithm>

#include "keelson/api/schema.h"
#include "keelson/base/text.h"
#include "keelson/testing/http.h"
#include "keelson/value/yaml.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kAccount = "system:serviceaccount:keelson:keelson-policy";

std::optional<testing::ControlPlane>& shared_cluster() {
  static std::optional<testing::ControlPlane> cluster;
  return cluster;
}

template <class Replica>
std::optional<Replica>& shared_replica() {
  static std::optional<Replica> replica;
  return replica;
}

std::string root_of(std::string_view api_version) {
  return fmt::format("/{}/{}", api_version == "v1" ? "api" : "apis", api_version);
}

std::string api_version_of(std::string_view plural) {
  if (plural == "clusterpolicies" || plural == "policies") return "kyverno.io/v1";
  if (plural == "policyexceptions" || plural == "globalcontextentries" ||
      plural.ends_with("cleanuppolicies")) {
    return "kyverno.io/v2";
  }
  if (plural.ends_with("tingpolicies")) return "policies.kyverno.io/v1";
  if (plural == "reports") return "openreports.io/v1alpha1";
  if (plural.ends_with("policyreports")) return "wgpolicyk8s.io/v1alpha2";
  return find_builtin_name(plural)->resource().api_version();
}

std::string path_to(std::string_view object) {
  const auto parts = split(object, '/');
  const std::string root = root_of(api_version_of(parts[0]));
  if (parts.size() < 3) return fmt::format("{}/{}", root, object);
  return fmt::format("{}/namespaces/{}/{}/{}", root, parts[1], parts[0], parts[2]);
}

Value yaml_value(std::string_view yaml) {
  const Result<Value> value = parse_yaml(yaml);
  if (!value) fatal(value.error().message() + " in " + std::string(yaml));
  return *value;
}

std::string plural_of(const Value& object) {
  return guess_resource(object["apiVersion"].as_string(), object["kind"].as_string()).plural;
}

}  // namespace

std::string message_of(const testing::ApiReply& reply) {
  return std::string(reply.body["message"].as_string());
}

void Serve::SetUpTestSuite() {
  auto started = testing::ControlPlane::start(
      {.users = {{.name = std::string(kAccount)}, {.name = "alice", .groups = {"tenants"}}}});
  if (!started) fatal(started.error().message());
  shared_cluster() = *std::move(started);
  create_namespace("keelson");
  const std::string crds = testing::run({.command = {KEELSON_BINARY, "policy", "crds"}})->output;
  const auto created =
      cluster().kubectl({"create", "-f", "-", "-f", "deploy/policy/rbac.yaml"}, crds);
  if (!created) fatal(created.error().message());
  create(R"({apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding,
    metadata: {name: tenants}, subjects: [{kind: Group, name: tenants}],
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}})");
}

void Serve::TearDownTestSuite() {
  stop();
  shared_cluster().reset();
}

void Serve::SetUp() {
  if (!shared_replica<Replica>()) start();
}

void Serve::TearDown() {
  for (const std::string& policy : installed_) cluster().request("DELETE", path_to(policy));
  if (HasFailure() && shared_replica<Replica>()) {
    ADD_FAILURE() << "keelson's log ends:\n" << keelson().process.last_errors();
  }
}

testing::ControlPlane& Serve::cluster() {
  auto& cluster = shared_cluster();
  if (!cluster) fatal("the control plane is not running");
  return *cluster;
}

Serve::Replica& Serve::keelson() {
  auto& replica = shared_replica<Replica>();
  if (!replica) fatal("keelson is not running");
  return *replica;
}

Serve::Replica Serve::launch(const std::vector<std::string>& flags, std::uint16_t url_port) {
  const std::uint16_t port = testing::free_port();
  const std::uint16_t status_port = testing::free_port();
  std::vector<std::string> words = {
      KEELSON_BINARY,
      "policy",
      "serve",
      "--kubeconfig=" + cluster().kubeconfig(kAccount),
      "--namespace=keelson",
      fmt::format("--listen=127.0.0.1:{}", port),
      fmt::format("--webhook-url=https://127.0.0.1:{}", url_port != 0 ? url_port : port),
      fmt::format("--status-addr=127.0.0.1:{}", status_port)};
  if (flags.empty()) words.emplace_back("--exception-namespaces=*");
  words.insert(words.end(), flags.begin(), flags.end());
  Replica replica{testing::Process::start({.command = words}).value(), port, status_port};
  const bool is_up = testing::eventually([&] {
    const auto reply = testing::http_get(status_port, "/readyz");
    return !replica.process.running() || (reply && reply->status == 200);
  });
  if (!is_up || !replica.process.running()) fatal(replica.process.last_errors());
  return replica;
}

void Serve::start(const std::vector<std::string>& flags) {
  shared_replica<Replica>() = launch(flags);
  EXPECT_SOON(message_of(try_create("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: "
                                    "{name: probe}, spec: {rules: [{}]}}",
                                    "?dryRun=All"))
                  .contains("denied the request"));
}

void Serve::stop() {
  auto replica = std::exchange(shared_replica<Replica>(), std::nullopt);
  if (!replica) return;
  EXPECT_EQ(replica->process.stop().value().exit_code, 0) << replica->process.last_errors();
}

double Serve::metric(std::string_view name, const std::vector<std::string>& labels) {
  return testing::metric_sum(testing::http_get(keelson().status_port, "/metrics").value().body,
                             name, labels);
}

testing::ApiReply Serve::try_create(std::string_view yaml, std::string_view query,
                                    std::string_view user) {
  const Value object = yaml_value(yaml);
  const std::string_view ns = object.at({"metadata", "namespace"}).as_string();
  const std::string path =
      fmt::format("{}{}{}/{}{}", root_of(object["apiVersion"].as_string()),
                  ns.empty() ? "" : "/namespaces/", ns, plural_of(object), query);
  return cluster().request("POST", path, object, {.user = std::string(user)});
}

Value Serve::create(std::string_view yaml) {
  const testing::ApiReply reply = try_create(yaml);
  EXPECT_TRUE(reply.ok()) << reply.body;
  return reply.body;
}

std::string Serve::warnings_on(std::string_view yaml) {
  const auto created = testing::run(
      {.command = {testing::find_program("kubectl").value(),
                   "--kubeconfig=" + cluster().kubeconfig(), "--cache-dir=", "create", "-f", "-"},
       .input = fmt::format("---\n{}", yaml)});
  EXPECT_EQ(created.value().exit_code, 0) << created->errors;
  return created->errors;
}

void Serve::create_namespace(std::string_view name, std::string_view labels) {
  create(fmt::format("{{apiVersion: v1, kind: Namespace, metadata: {{name: {}, labels: {}}}}}",
                     name, labels));
}

void Serve::create_map(std::string_view ns, std::string_view name, std::string_view data,
                       std::string_view labels) {
  create(fmt::format(
      "{{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: {}, name: {}, labels: {}}}, "
      "data: {}}}",
      ns, name, labels, data));
}

void Serve::install(std::string_view yaml) {
  const Value policy = create(yaml);
  const std::string_view ns = policy.at({"metadata", "namespace"}).as_string();
  if (policy["kind"] == Value("Status")) return;
  installed_.push_back(fmt::format("{}/{}{}{}", plural_of(policy), ns, ns.empty() ? "" : "/",
                                   policy.at({"metadata", "name"}).as_string()));
  if (policy["kind"].as_string().ends_with("Policy")) EXPECT_SOON(is_ready(installed_.back()));
}

bool Serve::is_ready(std::string_view policy) {
  const Value object = get(policy);
  return std::ranges::any_of(object.at({"status", "conditions"}).items(), [&](const Value& each) {
    return each["type"] == Value("Ready") && each["status"] == Value("True") &&
           each["observedGeneration"] == object.at({"metadata", "generation"});
  });
}

testing::ApiReply Serve::try_patch(std::string_view object, std::string_view yaml) {
  const Value change = yaml_value(yaml);
  return cluster().request(
      "PATCH", path_to(object), change,
      {.content_type = change.is_array() ? "application/json-patch+json" : ""});
}

void Serve::patch(std::string_view object, std::string_view yaml) {
  const testing::ApiReply reply = try_patch(object, yaml);
  EXPECT_TRUE(reply.ok()) << reply.body;
}

void Serve::remove(std::string_view object) {
  const testing::ApiReply reply = cluster().request("DELETE", path_to(object));
  EXPECT_TRUE(reply.ok()) << reply.body;
}

Value Serve::get(std::string_view object) { return cluster().get(path_to(object)); }

std::string Serve::value_of(std::string_view ns, std::string_view name) {
  const Value map = get(fmt::format("configmaps/{}/{}", ns, name));
  return map.is_null() ? "absent" : std::string(map.at({"data", "v"}).as_string());
}

void Serve::settle() {
  EXPECT_TRUE(testing::eventually([] {
    const double runs = metric("keelson_reconciles_total");
    return testing::consistently([&] { return metric("keelson_reconciles_total") == runs; }, 700ms);
  })) << "keelson never rests";
}

void Serve::remove_webhooks() {
  const auto removed =
      cluster().kubectl({"delete", "validatingwebhookconfiguration,mutatingwebhookconfiguration",
                         "keelson-policy", "--ignore-not-found"});
  EXPECT_TRUE(removed) << removed.error().message();
  EXPECT_SOON(
      try_create("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: probe}, "
                 "spec: {}}",
                 "?dryRun=All")
          .ok());
}

}  // namespace keelson::policy::serve
