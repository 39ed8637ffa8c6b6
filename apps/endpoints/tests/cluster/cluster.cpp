#include "apps/endpoints/tests/cluster/cluster.h"

#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/endpoints/tests/cluster/facts.h"

namespace keelson::endpoints::test {
namespace {

constexpr const char* kAccount = "system:serviceaccount:kube-system:keelson-endpoints";

template <class T>
T required(Result<T> result) {
  if (!result) fatal(result.error().message());
  return *std::move(result);
}

std::string slice_size_flag() { return fmt::format("--max-endpoints-per-slice={}", kSliceSize); }

}  // namespace

std::string path_of(std::string_view plural, std::string_view name) {
  return fmt::format(
      "{}{}/{}{}{}", plural == "endpointslices" ? "/apis/discovery.k8s.io/v1" : "/api/v1",
      plural == "nodes" ? "" : "/namespaces/shop", plural, name.empty() ? "" : "/", name);
}

Steps creation_of(const Object& object) {
  const std::string kind = to_lower(object.kind());
  const std::string plural = kind.ends_with('s') ? kind : kind + "s";
  Steps steps = {{"POST", path_of(plural), object.without({"metadata", "uid"}).value()}};
  if (plural == "pods") {
    const Value status = object["status"].with("podIP", object["status"]["podIPs"][0]["ip"]);
    steps.push_back(
        {"PATCH", path_of(plural, object.name()) + "/status", Value::map({{"status", status}})});
  }
  return steps;
}

Cluster::Cluster()
    : plane_(required(testing::ControlPlane::start(
          {.api_server_flags = {"--service-cluster-ip-range=10.96.0.0/16,fd00:96::/108",
                                "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
           .users = {{.name = kAccount}}}))) {
  required(plane_.kubectl({"create", "--validate=false", "-f", "deploy/endpoints/rbac.yaml"}));
  perform({{"POST", "/api/v1/namespaces", yaml("{metadata: {name: shop}}")}});
}

std::vector<int> Cluster::attempt(const Steps& steps) {
  std::vector<int> statuses;
  for (const Step& step : steps) {
    const testing::ApiReply reply = plane_.request(step.method, step.path, step.body);
    if (step.method == "POST" && reply.ok()) {
      birth_by_uid_.emplace(reply.body["metadata"]["uid"].as_string(), birth_by_uid_.size());
    }
    statuses.push_back(reply.status);
    if (reply.status == 400 || reply.status == 422) ADD_FAILURE() << reply.body;
  }
  return statuses;
}

void Cluster::perform(const Steps& steps) {
  for (const Step& step : steps) EXPECT_EQ(attempt({step}).front() / 100, 2) << step.path;
}

std::vector<Object> Cluster::list(std::string_view plural) {
  const Value reply = plane_.get(path_of(plural));
  EXPECT_FALSE(reply.is_null()) << plural;
  return {reply["items"].items().begin(), reply["items"].items().end()};
}

Value Cluster::get(std::string_view plural, std::string_view name) {
  return plane_.get(path_of(plural, name));
}

std::set<std::string> Cluster::facts() {
  return facts_of({.services = list("services"),
                   .endpoints = list("endpoints"),
                   .slices = list("endpointslices")},
                  birth_by_uid_);
}

std::map<std::string, std::string> Cluster::versions() {
  std::map<std::string, std::string> versions;
  for (const std::string_view plural : {"endpoints", "endpointslices"}) {
    for (const Object& object : list(plural)) {
      versions[path_of(plural, object.name())] = object.resource_version();
    }
  }
  return versions;
}

testing::Process Cluster::start_controller_manager() {
  return required(testing::Process::start(
      {.command = {required(testing::find_program("kube-controller-manager")),
                   "--kubeconfig=" + plane_.kubeconfig(), "--leader-elect=false", "--secure-port=0",
                   "--kube-api-qps=1000", "--kube-api-burst=2000", slice_size_flag(),
                   "--controllers=endpoint,endpointslice,endpointslicemirroring"}}));
}

testing::Process Cluster::start_keelson(const std::vector<std::string>& flags) {
  std::vector<std::string> command = {KEELSON_BINARY, "endpoints",
                                      "--kubeconfig=" + plane_.kubeconfig(kAccount),
                                      "--status-addr=", slice_size_flag()};
  command.insert(command.end(), flags.begin(), flags.end());
  return required(testing::Process::start({.command = command}));
}

std::string Cluster::run_keelson_once(std::vector<std::string> flags) {
  flags.emplace_back("--once");
  const testing::Outcome outcome = required(start_keelson(flags).wait());
  EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
  return outcome.output;
}

}  // namespace keelson::endpoints::test
