#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/fleet/tests/cluster/fleet_fixture.h"

namespace keelson::proxy::fleet {
namespace {

constexpr std::string_view kApiService =
    "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.search.karmada.io";

std::string hub_kubectl(const std::vector<std::string>& arguments, std::string_view input = {}) {
  const Result<std::string> output = home().kubectl(arguments, input);
  EXPECT_TRUE(output) << output.error().message();
  return output.value_or("");
}

std::string with_replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

void apply_shipped(std::string_view manifest) {
  hub_kubectl({"apply", "--server-side", "--field-manager=keelson", "--force-conflicts", "-f-"},
              manifest);
}

// Makes the APIService as Karmada's installation does, and then points it at the proxy.
void stand_behind_api_service(const Gateway& proxy) {
  write_to(home(), "POST", "/api/v1/namespaces", "metadata: {name: karmada-system}");
  write_to(home(), "PATCH", kApiService,
           fmt::format("{{metadata: {{labels: null}}, spec: {{caBundle: {}, service: "
                       "{{namespace: karmada-system, name: karmada-search}}}}}}",
                       encode_base64(home().authority().certificate())));
  const std::string manifest = read_file("deploy/proxy/karmada/apiservice.yaml").value();
  apply_shipped(with_replaced(
      with_replaced(manifest, "keelson-proxy.karmada-system.svc.cluster.local", "localhost"),
      "port: 443", fmt::format("port: {}", proxy.port())));
}

TEST(SearchApi, StandsBehindTheAggregatorInPlaceOfKarmadaSearch) {
  define_kind(home(), "cluster.karmada.io", "clusters", "Cluster");
  // This CRD has only Karmada's version, and stands in for karmada-search.
  define_kind(home(), "search.karmada.io", "resourceregistries", "ResourceRegistry");
  apply_shipped(read_file("deploy/proxy/karmada/rbac.yaml").value());
  ASSERT_TRUE(testing::eventually([&] { return !home().get(kApiService).is_null(); }));
  join_karmada("far", away(), away().token());
  const Gateway proxy({"--members-from-karmada", "--authentication-skip-lookup=false",
                       "--kubeconfig=" + home().kubeconfig("keelson-proxy")});
  stand_behind_api_service(proxy);
  const std::string group = "/apis/search.karmada.io/v1alpha1";
  const auto discovered = [&] {
    return to_json(
        home()
            .request("GET", "/apis", {},
                     {.headers =
                          {"Accept: "
                           "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}})
            .body);
  };
  ASSERT_TRUE(testing::eventually([&] {
    return home().get(group)["resources"].size() == 4 && discovered().contains("\"proxying\"");
  })) << home().get(kApiService)
      << proxy.log();
  EXPECT_FALSE(discovered().contains("Stale"));
  const std::string registries = group + "/resourceregistries";
  const testing::ApiReply missing = home().request("GET", registries);
  EXPECT_TRUE(missing.status == 503 && to_json(missing.body).contains("crd.yaml")) << missing.body;
  apply_shipped(read_file("deploy/proxy/karmada/crd.yaml").value());
  ASSERT_TRUE(testing::eventually([&] { return home().request("GET", registries).ok(); }));
  EXPECT_EQ(home().get("/apis/search.karmada.io")["preferredVersion"]["version"], "v1alpha1");

  // Registries are written and read at their old address, with the caller's own rights.
  const std::string registry =
      "apiVersion: search.karmada.io/v1alpha1\nkind: ResourceRegistry\nmetadata: {name: far}\n"
      "spec: {targetCluster: {clusterNames: [far]}, resourceSelectors: [{apiVersion: v1, kind: "
      "Secret}]}";
  const testing::Process watcher =
      proxy.follow(registries + "?watch=1&fieldSelector=metadata.name%3Dfar");
  hub_kubectl({"apply", "-f-"}, registry);
  hub_kubectl({"apply", "--server-side", "--force-conflicts", "-f-"},
              with_replaced(registry, "Secret", "Node"));
  hub_kubectl({"patch", "resourceregistry", "far", "-p",
               R"({"spec":{"resourceSelectors":[{"apiVersion":"v1","kind":"Pod"}]}})"});
  const Value read = home().get(registries + "/far");
  EXPECT_EQ(read["apiVersion"], "search.karmada.io/v1alpha1");
  EXPECT_TRUE(
      home().request("PUT", registries + "/far/status", read.with({"status", "a"}, 1)).ok());
  EXPECT_EQ(home().request("PUT", registries + "/far", read).status, 409);
  EXPECT_TRUE(testing::eventually([&] { return watcher.output().contains("\"status\":{"); }));
  EXPECT_FALSE((watcher.output() + to_json(home().get(registries))).contains("-crd"));
  EXPECT_EQ(home().request("DELETE", registries + "/far", {}, {.user = "keelson-proxy"}).status,
            403);
  EXPECT_EQ(home().request("GET", group + "/others").status, 404);

  add_pod(away(), "default", "aggregated");
  const std::string pod = "/api/v1/namespaces/default/pods/aggregated";
  const std::string proxying = group + "/proxying/karmada/proxy";
  const auto as = [&](const char* user, const std::string& path) {
    return home().request("GET", path, {}, {.user = user});
  };
  ASSERT_TRUE(testing::eventually([&] {
    return origin_of(as("ann", proxying + pod).body) == "far";
  })) << as("ann", proxying + pod).body;
  EXPECT_EQ(origin_of(as("ann", group + "/search/cache" + pod).body["items"][0]), "far");
  EXPECT_EQ(as("bob", proxying + pod).status, 403) << "the member knows only ann";
  EXPECT_EQ(as("ann", proxying + "/api/v1/namespaces/karmada-system").status, 200);
  hub_kubectl({"--server=" + home().url() + proxying, "--token=" + home().token("ann"), "label",
               "pod", "aggregated", "seen=yes"});
  EXPECT_EQ(away().get(pod)["metadata"]["labels"]["seen"], "yes");
  EXPECT_TRUE(hub_kubectl({"explain", "resourceregistry.spec"}).contains("resourceSelectors"));

  // A new replica must become ready while the APIService leads nowhere.
  write_to(home(), "PATCH", kApiService,
           fmt::format("spec: {{service: {{port: {}}}}}", testing::free_port()));
  ASSERT_TRUE(testing::eventually([&] { return home().request("GET", registries).status == 503; }));
  const Gateway next(
      {"--members-from-karmada", "--kubeconfig=" + home().kubeconfig("keelson-proxy")});
  EXPECT_EQ(origin_of(next.ask({"/clusters/-" + pod}).json), "far");

  // Without the APIService, the CRD serves the same registries.
  write_to(home(), "DELETE", kApiService);
  EXPECT_TRUE(
      testing::eventually([&] { return home().request("DELETE", registries + "/far").ok(); }));
  write_to(home(), "DELETE", "/apis/cluster.karmada.io/v1alpha1/clusters/far");
}

}  // namespace
}  // namespace keelson::proxy::fleet
