#include <filesystem>

#include "keelson/testing/http.h"

#include "apps/replicate/tests/cluster/cluster.h"

namespace keelson::replicate {
namespace {

TEST_F(Replicate, RunsUnderThePeersNameWithItsChartsFlags) {
  make_namespaces({"chart", "chart-to", "chart-excluded"});
  kubectl_apply(R"(
apiVersion: v1
kind: Secret
metadata: {namespace: chart, name: x, annotations: {~/replicate-to: "chart-.*"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: chart, name: x, annotations: {~/replicate-to: "chart-.*"}}
)");
  const std::string link = cluster().folder().path("replicator");
  std::filesystem::create_symlink(std::filesystem::absolute(KEELSON_BINARY), link);
  const testing::Outcome outcome =
      testing::run({.command = {link, "-replicate-secrets=true", "-replicate-configmaps=false",
                                "-replicate-roles=true", "-replicate-role-bindings=true",
                                "-replicate-service-accounts=true", "-resync-period=1h30m",
                                "-allow-all=false", "-sync-by-content", "-log-level", "INFO",
                                "-log-format=json", "-exclude-namespaces=^kube-,excl",
                                "-status-addr=", "-once", "-kubeconfig",
                                cluster().kubeconfig("replicator")}})
          .value();
  EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
  EXPECT_TRUE(outcome.errors.starts_with('{')) << outcome.errors;
  EXPECT_FALSE(get("secrets/chart-to/x").is_null());
  EXPECT_TRUE(get("secrets/chart-excluded/x").is_null());
  EXPECT_TRUE(get("configmaps/chart-to/x").is_null());
  remove("secrets/chart/x");
  remove("configmaps/chart/x");
}

TEST_F(Replicate, NamesTheCauseOfABadStart) {
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"--replicate-secret=false", "replicate-secret"},
      {"-resync-period=soon", "resync-period"},
      {"-allow-all=maybe", "allow-all"},
      {"--exclude-namespaces=a(", "--exclude-namespaces: \"a(\""},
      {"--source-namespaces=", "--source-namespaces names no namespace"},
      {"--replicate-resources=nodes", "nodes is not namespaced"},
      {"--replicate-resources=gadgets", "gadgets"},
      {"--kubeconfig=" + cluster().folder().path("absent"), "absent"},
      {"--kubeconfig=" + cluster().folder().write("broken", "clusters: [\n"), "broken"},
  };
  for (const auto& [flag, cause] : rows) {
    const testing::Outcome outcome = run_once({flag});
    EXPECT_TRUE(outcome.exit_code == 1 || outcome.exit_code == 2) << flag;
    EXPECT_TRUE(outcome.errors.contains(cause)) << flag << ": " << outcome.errors;
  }
}

}  // namespace
}  // namespace keelson::replicate
