#include "apps/controller_manager/tests/cluster/metrics_server.h"

#include <gtest/gtest.h>

#include <array>

#include "keelson/http/server.h"
#include "keelson/http/url.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/cluster.h"

namespace keelson::controller_manager::test::limits {
namespace {

const std::string kApiServicesPath = "/apis/apiregistration.k8s.io/v1/apiservices";
const std::string kDefaultServicesPath = "/api/v1/namespaces/default/services";

// Each has the kind of its lists.
std::array<Resource, 3> metrics_apis() {
  return {{{"metrics.k8s.io", "v1beta1", "pods", "PodMetricsList"},
           {"custom.metrics.k8s.io", "v1beta2", "pods", "MetricValueList"},
           {"external.metrics.k8s.io", "v1beta1", "queue", "ExternalMetricValueList"}}};
}

Task<http::Response> look_up(Published<Value> answers, std::string request) {
  const http::Target target = required(http::Target::parse(request));
  std::string key = target.path;
  for (const char* name : {"labelSelector", "metricLabelSelector"}) {
    if (!target.parameter(name).empty()) key.append(" ").append(target.parameter(name));
  }
  const Value answer = (*answers.latest())[key];
  if (answer.is_null()) co_return http::Response{.status = 404};
  co_return http::Response{.headers = {{"content-type", "application/json"}},
                           .body = to_json(answer)};
}

Task<> serve_metrics(http::Listener listener, testing::KeyPair pair, Published<Value> answers) {
  const auto server = required(http::Server::start(
      listener, {.tls = http::ServerTls{.certificate = pair.certificate, .key = pair.key}},
      [answers](http::Incoming incoming) { return look_up(answers, incoming.target); }));
  Signal never;
  co_await never.wait();
}

}  // namespace

MetricsServer::MetricsServer(testing::ControlPlane* plane) : plane_(plane) {
  const http::Listener listener = required(http::Listener::bind("127.0.0.1:0"));
  thread_.emplace(serve_metrics, listener, plane->authority().issue(), answers_);
  plane->request(
      "POST", kDefaultServicesPath,
      yaml("{metadata: {name: metrics}, spec: {type: ExternalName, externalName: 127.0.0.1}}"));
  for (const Resource& api : metrics_apis()) {
    const Value entry =
        yaml("{namespaced: true, kind: Metric, verbs: [get]}").with("name", api.plural);
    answers_.publish(answers_.latest()->with("/apis/" + api.api_version(),
                                             yaml("{apiVersion: v1, kind: APIResourceList}")
                                                 .with("groupVersion", api.api_version())
                                                 .with("resources", Value::array({entry}))));
    const Value spec = yaml(R"({groupPriorityMinimum: 100, versionPriority: 100,
        insecureSkipTLSVerify: true, service: {namespace: default, name: metrics}})")
                           .with("group", api.group)
                           .with("version", api.version)
                           .with({"service", "port"}, listener.port());
    const testing::ApiReply reply = plane->request(
        "POST", kApiServicesPath,
        Value().with({"metadata", "name"}, api.version + "." + api.group).with("spec", spec));
    EXPECT_TRUE(reply.ok()) << reply.body;
  }
  for (const Resource& api : metrics_apis()) {
    EXPECT_TRUE(testing::eventually(
        [&] { return plane->request("GET", "/apis/" + api.api_version()).ok(); }));
  }
}

// Other tests share the cluster, and an API that is down would hold up their namespaces.
MetricsServer::~MetricsServer() {
  for (const Resource& api : metrics_apis())
    plane_->request("DELETE", fmt::format("{}/{}.{}", kApiServicesPath, api.version, api.group));
  plane_->request("DELETE", kDefaultServicesPath + "/metrics");
  EXPECT_TRUE(testing::eventually(
      [&] { return !to_json(plane_->get("/apis")).contains("metrics.k8s.io"); }));
}

void MetricsServer::answer(std::string_view request, const Value& items) {
  for (const Resource& api : metrics_apis()) {
    if (!request.starts_with(api.group)) continue;
    answers_.publish(answers_.latest()->with(
        fmt::format("/apis/{}", request),
        Value::map({{"apiVersion", api.api_version()}, {"kind", api.kind}, {"items", items}})));
  }
}

}  // namespace keelson::controller_manager::test::limits
