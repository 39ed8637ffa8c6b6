#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "keelson/base/file.h"
#include "keelson/value/json.h"

#include "deploy/tests/tools.h"

namespace keelson::deploy {
namespace {

class Rendering : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!testing::find_program("helm")) GTEST_SKIP() << "helm is not installed";
  }

  static Result<std::string> render(std::string_view values, const std::string& ns = "keelson") {
    return helm({"template", "keelson", "deploy/chart", "--namespace=" + ns,
                 "--set=image.repository=keelson"},
                values);
  }
};

void add_rights(std::set<std::string>& rights, std::string_view ns, const Value& rule) {
  const std::string names = rule.contains("resourceNames") ? to_json(rule["resourceNames"]) : "all";
  for (const Value& group : rule["apiGroups"].items()) {
    for (const Value& resource : rule["resources"].items()) {
      for (const Value& verb : rule["verbs"].items()) {
        rights.insert(fmt::format("{} {}.{} {} in {}", verb.as_string(), resource.as_string(),
                                  group.as_string(), names, ns.empty() ? "all" : ns));
      }
    }
  }
}

std::set<std::string> rights_in(std::string_view yaml) {
  std::set<std::string> rights;
  for (const Value& role : documents_in(yaml)) {
    for (const Value& rule : role["rules"].items()) {
      add_rights(rights, role["metadata"]["namespace"].as_string(), rule);
    }
  }
  return rights;
}

TEST_F(Rendering, EachProgramComesAlone) {
  for (const std::string program : {"replicate", "policy", "proxy", "endpoints"}) {
    const std::string values = fmt::format("{}: {{enabled: true{}}}", program,
                                           program == "proxy" ? ", tlsSecret: tls" : "");
    std::set<std::string> kinds;
    for (const Value& object : documents_in(must(render(values)))) {
      kinds.emplace(object["kind"].as_string());
      if (object["kind"] == Value("CustomResourceDefinition")) continue;
      EXPECT_TRUE(object["metadata"]["name"].as_string().starts_with("keelson-" + program));
    }
    EXPECT_TRUE(kinds.contains("Deployment") && kinds.contains("PodDisruptionBudget")) << program;
    EXPECT_EQ(kinds.contains("CustomResourceDefinition"), program == "policy");
  }
}

TEST_F(Rendering, ATemplateDoesNotOverwriteKyvernosCrds) {
  EXPECT_FALSE(must(render("policy: {enabled: true, kyvernoCompat: true}"))
                   .contains("kind: CustomResourceDefinition"));
}

TEST_F(Rendering, ValuesThatTheLastReleaseLackedMayBeMissing) {
  EXPECT_FALSE(
      must(render("policy: {enabled: true, configMap: null, images: null}")).contains("<nil>"));
}

TEST_F(Rendering, ImagesGetOnlyTheSecretsAndFilesThatAreNamed) {
  const std::string rendered =
      must(render("policy: {enabled: true, images: {pullSecrets: [a], readableSecrets: [b], "
                  "trustedRootConfigMap: trust}}"));
  std::set<std::string> added = rights_in(rendered);
  for (const std::string& usual : rights_in(must(render("policy: {enabled: true}")))) {
    added.erase(usual);
  }
  EXPECT_EQ(added, std::set<std::string>{R"(get secrets. ["a","b"] in keelson)"});
  for (const char* part : {"--image-pull-secrets=a", "--trusted-root=/etc/keelson/sigstore/",
                           "mountPath: /etc/keelson/sigstore", "name: trust"}) {
    EXPECT_TRUE(rendered.contains(part)) << part;
  }
}

TEST_F(Rendering, OpenShiftChoosesTheUser) {
  EXPECT_TRUE(must(render("replicate: {enabled: true}")).contains("runAsUser: 65532"));
  const std::string noticed =
      must(helm({"template", "keelson", "deploy/chart", "--api-versions=security.openshift.io/v1"},
                "{image: {repository: keelson}, replicate: {enabled: true}}"));
  EXPECT_FALSE(noticed.contains("runAsUser") || noticed.contains("runAsGroup"));
  EXPECT_EQ(must(render("{openshift: true, replicate: {enabled: true}}")), noticed);
}

TEST_F(Rendering, AnIpv6AddressGetsBrackets) {
  for (const std::string address : {"::1", "[::1]"}) {
    const std::string rendered =
        must(render("policy: {enabled: true, bindAddress: '" + address + "'}"));
    EXPECT_TRUE(rendered.contains("--listen=[::1]:9443")) << address;
    EXPECT_TRUE(rendered.contains("--status-addr=[::1]:9102")) << address;
  }
}

TEST_F(Rendering, OnlyTheGivenPeersReachTheWebhook) {
  EXPECT_FALSE(must(render("policy: {enabled: true}")).contains("kind: NetworkPolicy"));
  const std::vector<Value> objects = documents_in(
      must(render("policy: {enabled: true, allowedPeers: [ipBlock: {cidr: 10.0.0.0/28}]}")));
  const auto found = std::ranges::find(objects, Value("NetworkPolicy"),
                                       [](const Value& object) { return object["kind"]; });
  ASSERT_NE(found, objects.end());
  EXPECT_EQ(found->at({"spec", "ingress"}),
            documents_in("[{ports: [port: 9443], from: [ipBlock: {cidr: 10.0.0.0/28}]}, "
                         "{ports: [port: 9102]}]")
                .at(0));
}

TEST_F(Rendering, BadValuesAreRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"{}", "enable a program"},
      {"replicate: {enabled: true, sourceNamespace: [a]}", "sourceNamespace"},
      {"replicate: {enabled: true, kinds: ['*']}", "kinds"},
      {"policy: {enabled: true, hostNetwork: true, allowedPeers: [{}]}", "allowedPeers"},
      {"proxy: {enabled: true}", "proxy.tlsSecret"},
      {"proxy: {enabled: true, tlsSecret: a, localAuthorization: 'false'}", "localAuthorization"},
  };
  for (const auto& [values, cause] : rows) {
    const Result<std::string> rendered = render(values);
    ASSERT_FALSE(rendered) << values;
    EXPECT_TRUE(rendered.error().message().contains(cause)) << rendered.error().message();
  }
}

TEST_F(Rendering, RightsAreThoseOfThePlainManifests) {
  EXPECT_EQ(rights_in(must(render("endpoints: {enabled: true}", "kube-system"))),
            rights_in(must(read_file("deploy/endpoints/rbac.yaml"))));

  EXPECT_EQ(rights_in(must(render("proxy: {enabled: true, tlsSecret: a, clientCAConfigMap: b, "
                                  "localAuthorization: true, "
                                  "cache: [pods, secrets, configmaps, namespaces]}"))),
            rights_in(must(read_file("deploy/proxy/rbac.yaml"))));

  std::set<std::string> plain = rights_in(must(read_file("deploy/policy/rbac.yaml")));
  std::erase_if(plain, [](const std::string& right) {
    return right.starts_with("create ") && right.contains("webhookconfigurations.");
  });
  std::set<std::string> charts = rights_in(must(render("policy: {enabled: true}")));
  // The plain manifest allows these through a wildcard.
  for (const std::string_view verb : {"get", "list", "watch"}) {
    charts.erase(fmt::format("{} networkpolicies.networking.k8s.io all in all", verb));
  }
  EXPECT_EQ(charts, plain);
}

TEST(Definitions, TheChartHasThePrograms) {
  EXPECT_TRUE(must(output_of({.command = {KEELSON_BINARY, "policy", "crds"}})) ==
              must(read_file("deploy/chart/files/crds.yaml")))
      << "run: " KEELSON_BINARY " policy crds > deploy/chart/files/crds.yaml";
}

}  // namespace
}  // namespace keelson::deploy
