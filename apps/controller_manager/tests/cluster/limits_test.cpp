// What the differential test cannot show, since the original does it otherwise or not at all.

#include <gtest/gtest.h>

#include "keelson/testing/wait.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/limit_histories.h"
#include "apps/controller_manager/tests/cluster/metrics_server.h"

namespace keelson::controller_manager::test::limits {
namespace {

using testing::eventually;

class Limits : public ::testing::Test {
 protected:
  void create(const std::string& path, std::string_view text) {
    const testing::ApiReply reply = plane_.request("POST", path, yaml(text));
    ASSERT_TRUE(reply.ok()) << reply.body;
  }
  Value used(const std::string& quota) {
    return plane_.get(core_ + "resourcequotas/" + quota)["status"]["used"];
  }
  // It runs as kube-controller-manager's own user, who may get no scale and no custom metric.
  std::string explain(const std::string& autoscaler) {
    const testing::Outcome outcome = required(
        testing::run({.command = {KEELSON_BINARY, "controller-manager", "explain", "-n", "default",
                                  "hpa/" + autoscaler, "--controllers=horizontalpodautoscaling",
                                  "--kubeconfig=" + plane_.kubeconfig(kManagerUser)}}));
    EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
    return outcome.output;
  }

  void check_explanations() {
    MetricsServer metrics(&plane_);
    metrics.answer("external.metrics.k8s.io/v1beta1/namespaces/default/queue",
                   yaml("[{value: 30}]"));
    create(herds_, R"({apiVersion: limits.example.com/v1, kind: Herd,
                       metadata: {name: web, annotations: {note: private}},
                       spec: {size: 2}, status: {selector: app=web}})");
    const std::string autoscalers =
        "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers";
    constexpr std::string_view kAutoscaler = R"({{metadata: {{name: {}}}, spec: {{maxReplicas: 9,
        scaleTargetRef: {{apiVersion: limits.example.com/v1, kind: Herd, name: web}},
        metrics: [{{{}: {{metric: {{name: queue}}, target: {{type: AverageValue, averageValue: {}}}}}}}]}}}})";
    create(autoscalers, fmt::format(kAutoscaler, "up", "type: External, external", 10));
    create(autoscalers, fmt::format(kAutoscaler, "down", "type: External, external", 30));
    create(autoscalers, fmt::format(kAutoscaler, "custom", "type: Pods, pods", 10));
    const std::string up = explain("up");
    EXPECT_TRUE(up.contains("would put Herd default/web scale") && up.contains(R"("replicas":3)"))
        << up;
    EXPECT_FALSE(up.contains("private") || up.contains("managedFields")) << up;
    const std::string down = explain("down");
    EXPECT_TRUE(down.contains("waits for the stabilization window") && !down.contains("would put"))
        << down;
    EXPECT_EQ(explain("custom"),
              "horizontalpodautoscaler:\n"
              "  waits for the right to read its metrics, which this dry run lacks\n"
              "  looks again in 15s\n");
    EXPECT_EQ(plane_.get(herds_ + "/web")["spec"]["size"], 2);
  }

  Cluster cluster_;
  testing::ControlPlane& plane_ = cluster_.plane();
  const std::string core_ = "/api/v1/namespaces/default/";
  const std::string herds_ = "/apis/limits.example.com/v1/namespaces/default/herds";
};

TEST_F(Limits, GoOnThroughAChangingAndBrokenDiscoveryAndExplainThemselves) {
  // The webhook's Service does not exist, so nothing is dialled, and v2 cannot be listed.
  create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", R"(
      {metadata: {name: relics.broken.example.com},
       spec: {group: broken.example.com, scope: Namespaced, names: {plural: relics, kind: Relic},
              conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1],
                           clientConfig: {service: {namespace: default, name: missing}}}},
              versions: [
                {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}},
                {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}]}})");
  ASSERT_TRUE(eventually([&] {
    return plane_
        .request("POST", "/apis/broken.example.com/v1/namespaces/default/relics",
                 yaml("{apiVersion: broken.example.com/v1, kind: Relic, metadata: {name: r}}"))
        .ok();
  }));
  create(core_ + "pods", R"({metadata: {name: p}, spec: {containers: [
      {name: a, image: a, resources: {requests: {cpu: 250m}}}]}})");
  create(core_ + "resourcequotas",
         "{metadata: {name: broken}, spec: {hard: {pods: 9, count/relics.broken.example.com: 9}}}");
  create(core_ + "resourcequotas",
         "{metadata: {name: late}, spec: {hard: {pods: 9, count/herds.limits.example.com: 9}}}");
  cluster_.start(Program::keelson, {"resourcequota"}, {});
  ASSERT_TRUE(eventually([&] { return used("late") == yaml("{pods: '1'}"); }))
      << cluster_.last_errors();

  install_herds(cluster_);
  EXPECT_TRUE(eventually([&] { return used("late")["count/herds.limits.example.com"] == "0"; }));
  // Until now the Pods were cached without their resources.
  create(core_ + "resourcequotas", "{metadata: {name: cpu}, spec: {hard: {cpu: 9}}}");
  EXPECT_TRUE(eventually([&] { return used("cpu").size() > 0; }));
  EXPECT_EQ(used("cpu"), yaml("{cpu: 250m}"));

  check_explanations();

  EXPECT_TRUE(eventually([&] {
    return to_json(plane_.get(core_ + "events")).contains("cannot watch relics.broken.example.com");
  }));
  EXPECT_TRUE(eventually([&] { return used("broken") == yaml("{pods: '1'}"); })) << used("broken");
}

}  // namespace
}  // namespace keelson::controller_manager::test::limits
