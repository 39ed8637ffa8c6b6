#include "keelson/value/json.h"

#include "apps/proxy/fleet/tests/cluster/fleet_fixture.h"

namespace keelson::proxy::fleet {
namespace {

constexpr std::string_view kProxying = "/apis/search.karmada.io/v1alpha1/proxying/karmada/proxy";

const Gateway& without_secrets() {
  static const Gateway running({"--member=a=" + home().kubeconfig(),
                                "--member=b=" + away().kubeconfig(),
                                "--member-cache=deployments,pods"});
  return running;
}

TEST(Writes, ASearchTermIsNeverTakenForALabel) {
  const Gateway& proxy = without_secrets();
  const std::string in = "/api/v1/namespaces/terms";
  write_to(home(), "POST", "/api/v1/namespaces", "metadata: {name: terms}");
  write_to(home(), "POST", in + "/secrets", "metadata: {name: kept}");
  add_pod(home(), "terms", "kept");
  for (const char* context : {"--context=fleet", "--context=fleet-a"}) {
    const testing::Outcome outcome = proxy.attempt(
        "kubectl", {context, "delete", "secrets", "-nterms", "-lsearch.keelson.dev/cluster!=a"});
    EXPECT_TRUE(outcome.errors.contains("has a search term")) << outcome.errors;
  }
  for (const std::string_view prefix :
       {std::string_view(), {"/clusters/a"}, {"/clusters/-"}, kProxying}) {
    for (const char* query : {"labelSelector=search.keelson.dev/cluster!%3Da",
                              "labelSelector=search%2Eclusterpedia.io%2Fclusters+notin+(a)",
                              "labelSelector=x!%3Dy&labelSelector=!search.keelson.dev/name",
                              "fieldSelector=search.keelson.dev/cluster!%3Da"}) {
      for (const auto& [method, path] : {std::pair("GET", "/secrets"),
                                         {"DELETE", "/secrets"},
                                         {"DELETE", "/secrets/kept"},
                                         {"DELETE", "/pods"},
                                         {"DELETE", "/pods/kept"},
                                         {"GET", "/pods/kept/log"}}) {
        const std::string target = fmt::format("{}{}{}?{}", prefix, in, path, query);
        const int status = proxy.ask({target, "ann", {}, method}).status;
        EXPECT_TRUE(status == 400 || status == 405) << status << " " << method << " " << target;
      }
    }
  }
  const std::string merged = "/clusters/-" + in + "/pods";
  EXPECT_EQ(proxy.ask({merged + "?fieldSelector=search.keelson.dev/cluster!%3Da"}).status, 400);
  EXPECT_EQ(proxy.ask({merged + "/kept?labelSelector=search.keelson.dev/owner%3Dx"}).status, 400);
  EXPECT_FALSE(home().get(in + "/secrets/kept").is_null());

  add_pod(away(), "default", "chosen");
  proxy.kubectl({"delete", "pods", "-A", "--wait=false", "-l",
                 "search.keelson.dev/cluster!=a,search.clusterpedia.io/names in (kept,chosen)"});
  EXPECT_TRUE(away().get("/api/v1/namespaces/default/pods/chosen").is_null());
  EXPECT_FALSE(home().get(in + "/pods/kept").is_null());
}

TEST(Writes, OnlyKarmadasPathCreatesInTheHomeCluster) {
  const Gateway& proxy = without_secrets();
  const auto send = [&](std::string_view prefix, std::string_view name, bool applies) {
    return proxy
        .ask({fmt::format("{}/api/v1/namespaces/default/secrets{}", prefix,
                          applies ? fmt::format("/{}?fieldManager=test", name) : ""),
              "ann",
              {applies ? "Content-Type: application/apply-patch+yaml"
                       : "Content-Type: application/yaml"},
              applies ? "PATCH" : "POST",
              fmt::format("apiVersion: v1\nkind: Secret\nmetadata: {{name: {}}}", name)})
        .status;
  };
  EXPECT_EQ(send("/clusters/-", "posted", false), 405);
  EXPECT_EQ(send("/clusters/-", "applied", true), 405);
  EXPECT_EQ(send(kProxying, "posted", false), 201);
  EXPECT_EQ(send(kProxying, "applied", true), 201);
  EXPECT_EQ(send(kProxying, "sh.helm.release.v1.web.v1", false), 405);
  EXPECT_EQ(proxy.kubectl({"auth", "can-i", "get", "pods"}), "yes\n");
}

TEST(Writes, HelmFailsOnTheMergedViewBeforeItCreatesAnything) {
  if (!testing::find_program("helm")) GTEST_SKIP() << "helm is not installed";
  const Gateway& proxy = without_secrets();
  const testing::TemporaryFolder chart;
  chart.write("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
  chart.write("templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: charted}");
  chart.write("templates/pod.yaml",
              "apiVersion: v1\nkind: Pod\nmetadata: {name: charted}\n"
              "spec: {containers: [{name: c, image: i}]}");
  chart.write("crds/crd.yaml", R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: charteds.example.org}
spec:
  group: example.org
  scope: Cluster
  names: {plural: charteds, kind: Charted}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}])");
  const auto install = [&](std::string_view prefix, const char* flag) {
    return proxy.attempt("helm", {"install", "charted", chart.path(), flag,
                                  fmt::format("--kube-apiserver={}{}", proxy.url(), prefix)});
  };
  for (const std::string_view prefix : {{"/clusters/-"}, kProxying}) {
    for (const char* flag : {"--create-namespace", "--skip-crds"}) {
      const testing::Outcome outcome = install(prefix, flag);
      EXPECT_TRUE(outcome.errors.contains("cannot hold a Helm release")) << outcome.errors;
    }
  }
  for (testing::ControlPlane* plane : {&home(), &away()}) {
    for (const char* list : {"/api/v1/secrets", "/api/v1/configmaps", "/api/v1/pods",
                             "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"}) {
      EXPECT_FALSE(to_json(plane->get(list)).contains("charted")) << list;
    }
  }
  const testing::Outcome outcome = install("/clusters/b", "--skip-crds");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
  EXPECT_FALSE(away().get("/api/v1/namespaces/default/pods/charted").is_null());
}

TEST(Writes, RedirectsKeepTheirPrefix) {
  for (const std::string_view prefix : {{"/clusters/b"}, {"/clusters/-"}, kProxying}) {
    const Seen seen = without_secrets().ask({fmt::format("{}/openapi/v3/api/v1?hash=old", prefix)});
    EXPECT_EQ(seen.status, 301);
    EXPECT_TRUE(seen.location.starts_with(fmt::format("{}/openapi/v3/api/v1?hash=", prefix)))
        << seen.location;
  }
}

}  // namespace
}  // namespace keelson::proxy::fleet
