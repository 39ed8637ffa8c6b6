#include "apps/replicate/tests/cluster/cluster.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/testing/http.h"
#include "keelson/value/yaml.h"

namespace keelson::replicate {
namespace {

constexpr std::string_view kRights = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: replicator}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - apiGroups: [""]
    resources: [secrets, configmaps, serviceaccounts]
    verbs: &all [get, list, watch, create, update, patch, delete]
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: *all}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: replicator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: replicator}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: replicator}]
)";

std::optional<testing::ControlPlane>& shared_cluster() {
  static std::optional<testing::ControlPlane> cluster;
  return cluster;
}

std::string with_prefix(std::string_view yaml) {
  std::string text(yaml);
  for (std::size_t at = text.find("~/"); at != std::string::npos; at = text.find("~/", at)) {
    text.replace(at, 1, "replicator.v1.mittwald.de");
  }
  return text;
}

std::string path_of(std::string_view object) {
  const auto parts = split(object, '/');
  if (parts.size() == 2) return fmt::format("/api/v1/{}", object);
  std::string_view group = "api";
  if (parts[0].starts_with("role")) group = "apis/rbac.authorization.k8s.io";
  if (parts[0] == "widgets") group = "apis/example.com";
  return fmt::format("/{}/v1/namespaces/{}/{}/{}", group, parts[1], parts[0], parts[2]);
}

}  // namespace

void Replicate::SetUpTestSuite() {
  auto started = testing::ControlPlane::start({.users = {{.name = "replicator"}}});
  if (!started) fatal(started.error().message());
  shared_cluster() = *std::move(started);
  kubectl_apply(kRights);
}

void Replicate::TearDownTestSuite() { shared_cluster().reset(); }

void Replicate::TearDown() {
  if (keelson_) stop();
}

testing::ControlPlane& Replicate::cluster() {
  auto& cluster = shared_cluster();
  if (!cluster) fatal("the control plane is not running");
  return *cluster;
}

std::vector<std::string> Replicate::command(const std::vector<std::string>& flags) {
  std::vector<std::string> words = {KEELSON_BINARY, "replicate", "-kubeconfig",
                                    cluster().kubeconfig("replicator"), "-status-addr="};
  words.insert(words.end(), flags.begin(), flags.end());
  return words;
}

void Replicate::start(const std::vector<std::string>& flags) {
  status_port_ = testing::free_port();
  auto words = command(flags);
  words.push_back(fmt::format("-status-addr=127.0.0.1:{}", status_port_));
  keelson_ = testing::Process::start({.command = words}).value();
  ASSERT_TRUE(testing::eventually([&] {
    const auto reply = testing::http_get(status_port_, "/readyz");
    return reply && reply->status == 200;
  })) << keelson_->last_errors();
}

std::string Replicate::stop() {
  auto process = std::exchange(keelson_, std::nullopt);
  if (!process) return {};
  const testing::Outcome outcome = process->stop().value();
  EXPECT_EQ(outcome.exit_code, 0) << process->last_errors();
  if (HasFailure()) ADD_FAILURE() << "keelson's log ends:\n" << process->last_errors();
  return outcome.errors;
}

testing::Outcome Replicate::run_once(std::vector<std::string> flags) {
  flags.emplace_back("--once");
  return testing::run({.command = command(flags)}).value();
}

double Replicate::metric(std::string_view name, const std::vector<std::string>& labels) const {
  return testing::metric_sum(testing::http_get(status_port_, "/metrics").value().body, name,
                             labels);
}

void Replicate::kubectl_apply(std::string_view yaml) {
  const auto applied = cluster().kubectl({"apply", "--validate=false", "-f-"}, with_prefix(yaml));
  ASSERT_TRUE(applied) << applied.error().message();
}

void Replicate::make_namespaces(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto reply =
        cluster().request("POST", "/api/v1/namespaces", Value().with({"metadata", "name"}, name));
    ASSERT_TRUE(reply.ok()) << reply.body;
  }
}

void Replicate::patch(std::string_view object, std::string_view yaml) {
  const auto reply =
      cluster().request("PATCH", path_of(object), parse_yaml(with_prefix(yaml)).value());
  ASSERT_TRUE(reply.ok()) << reply.body;
}

void Replicate::remove(std::string_view object) {
  const auto reply = cluster().request("DELETE", path_of(object));
  ASSERT_TRUE(reply.ok()) << reply.body;
}

Value Replicate::get(std::string_view object) { return cluster().get(path_of(object)); }

::testing::AssertionResult Replicate::becomes(std::string_view object, std::string_view yaml) {
  const Value expected = parse_yaml(yaml).value();
  Value found;
  const bool holds = testing::eventually(
      [&] {
        found = get(object);
        return found.is_null() == expected.is_null() &&
               std::ranges::all_of(expected.members(), [&](const Member& field) {
                 return found[field.name()] == field.value;
               });
      },
      HasFailure() ? 1s : 30s);
  if (holds) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << object << " is " << found;
}

::testing::AssertionResult Replicate::logs(std::string_view text) const {
  if (keelson_ && testing::eventually([&] { return keelson_->errors().contains(text); }, 30s)) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "the log lacks " << text;
}

std::int64_t Replicate::writes_served() {
  const std::string text = std::string(cluster().request("GET", "/metrics").body.as_string());
  double writes = 0;
  for (const char* resource :
       {"secrets", "configmaps", "roles", "rolebindings", "serviceaccounts"}) {
    for (const char* verb : {"POST", "PUT", "PATCH", "DELETE"}) {
      writes += testing::metric_sum(
          text, "apiserver_request_total",
          {fmt::format("resource=\"{}\"", resource), fmt::format("verb=\"{}\"", verb)});
    }
  }
  return static_cast<std::int64_t>(writes);
}

}  // namespace keelson::replicate
