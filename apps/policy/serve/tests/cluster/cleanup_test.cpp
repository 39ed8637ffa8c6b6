#include <fmt/format.h>

#include "keelson/value/json.h"

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kAdmissionApi = "/apis/admissionregistration.k8s.io/v1/";

std::string cleanup_policy(std::string_view fields) {
  return fmt::format(R"({{apiVersion: kyverno.io/v2, kind: CleanupPolicy,
    metadata: {{name: tidy, namespace: tidied}}, spec: {{schedule: '0 0 29 2 *', {}}}}})",
                     fields);
}

TEST_F(Serve, ACleanupPolicyDeletesPageByPageOnceKyvernoHasGone) {
  create_namespace("tidied");
  for (int i = 0; i < 20; ++i) create_map("tidied", fmt::format("old-{}", i), "{v: old}", "{a: b}");
  create_map("tidied", "excluded", "{v: old}", "{a: b}");
  create_map("tidied", "fresh", "{v: fresh}", "{a: b}");
  create_map("tidied", "broken", "{}", "{a: b}");
  create_map("tidied", "unlabelled", "{v: old}");
  const std::string maps = "{resources: {kinds: [ConfigMap], selector: {matchLabels: {a: b}}}";
  EXPECT_TRUE(
      message_of(try_create(cleanup_policy("match: {any: [" + maps + ", roles: ['a:b']}]}")))
          .contains("user info is forbidden"));
  EXPECT_TRUE(
      message_of(try_create(cleanup_policy("conditions: {al: []}, match: {any: [" + maps + "}]}")))
          .contains("spec.conditions.al"));
  install(cleanup_policy("match: {any: [" + maps + R"(}]},
    exclude: {any: [{resources: {names: [excluded]}}]},
    context: [{name: wanted, variable: {value: old}}],
    conditions: {any: [], all: [{key: '{{ target.data.v }}', operator: Equals,
                                 value: '{{ wanted }}'}]})"));

  const std::string kyvernos = fmt::format("{}validatingwebhookconfigurations", kAdmissionApi);
  const std::string name = "kyverno-cleanup-validating-webhook-cfg";
  ASSERT_TRUE(cluster().request("POST", kyvernos, Value().with({"metadata", "name"}, name)).ok());
  const std::string path = "/apis/kyverno.io/v2/namespaces/tidied/cleanuppolicies/tidy";
  const auto make_due = [&](const char* time) {
    const Value past = Value().with({"status", "lastExecutionTime"}, time);
    EXPECT_TRUE(cluster().request("PATCH", path + "/status", past).ok());
  };
  make_due("2001-01-01T00:00:00Z");
  EXPECT_SOON(to_json(get("events")).contains("Kyverno's cleanup controller is installed"));
  EXPECT_TRUE(exists("configmaps/tidied/old-0"));

  ASSERT_TRUE(cluster().request("DELETE", kyvernos + "/" + name).ok());
  make_due("2002-01-01T00:00:00Z");
  EXPECT_SOON(cluster().get(path).at({"status", "lastExecutionTime"}).as_string() > "2003");
  for (const std::string kept : {"excluded", "fresh", "broken", "unlabelled"}) {
    EXPECT_TRUE(exists("configmaps/tidied/" + kept)) << kept;
  }
  EXPECT_FALSE(exists("configmaps/tidied/old-9"));
  EXPECT_EQ(metric("kyverno_cleanup_controller_deletedobjects_total"), 20);
}

TEST_F(Serve, TheTtlLabelDeletesWhatHasExpired) {
  create_namespace("brief");
  create_map("brief", "later", "{}", "{cleanup.kyverno.io/ttl: 2d}");
  create_map("brief", "unreadable", "{}", "{cleanup.kyverno.io/ttl: 10ay}");
  create_map("kube-system", "brief", "{}", "{cleanup.kyverno.io/ttl: '2001-01-01'}");
  create_map("brief", "soon", "{}", "{cleanup.kyverno.io/ttl: 1s}");
  EXPECT_SOON(!exists("configmaps/brief/soon"));
  EXPECT_SOON(to_json(get("events")).contains("InvalidTTL"));
  EXPECT_SOON(to_json(get("events")).contains("TTLIgnored"));
  for (const std::string kept : {"brief/later", "brief/unreadable", "kube-system/brief"}) {
    EXPECT_TRUE(exists("configmaps/" + kept)) << kept;
  }
  patch("configmaps/brief/later", "{metadata: {labels: {cleanup.kyverno.io/ttl: '0'}}}");
  EXPECT_SOON(!exists("configmaps/brief/later"));
}

TEST_F(Serve, AnAdmissionPolicyTakesOverAndHandsBackWithoutAGap) {
  create_namespace("native");
  install(R"({apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: native},
    spec: {autogen: {validatingAdmissionPolicy: {enabled: true}},
      matchConstraints: {objectSelector: {matchLabels: {for: native}}, resourceRules: [
        {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [limitranges]}]},
      validations: [{expression: 'false', message: never}]}})");
  const auto attempt = [](std::string_view ns) {
    const Value metadata =
        Value::map({{"name", "one"}, {"labels", Value::map({{"for", "native"}})}});
    return cluster().request("POST",
                             fmt::format("/api/v1/namespaces/{}/limitranges?dryRun=All", ns),
                             Value::map({{"metadata", metadata}}));
  };
  const auto is_in_webhook = [&] {
    EXPECT_TRUE(message_of(attempt("native")).contains("never"));
    return to_json(cluster().get(fmt::format("{}validatingwebhookconfigurations/keelson-policy",
                                             kAdmissionApi)))
        .contains("limitranges");
  };
  EXPECT_SOON(!is_in_webhook());
  EXPECT_TRUE(message_of(attempt("native")).contains("ValidatingAdmissionPolicy 'vpol-native'"));
  EXPECT_TRUE(attempt("kube-system").ok());
  const std::string generated =
      fmt::format("{}validatingadmissionpolicies/vpol-native", kAdmissionApi);
  EXPECT_EQ(cluster().get(generated).at({"metadata", "generation"}), 1);

  const std::string path = "/apis/policies.kyverno.io/v1/validatingpolicies/native";
  const Value off =
      Value().with({"spec", "autogen", "validatingAdmissionPolicy", "enabled"}, false);
  ASSERT_TRUE(cluster().request("PATCH", path, off).ok());
  EXPECT_SOON(is_in_webhook() && !cluster().request("GET", generated).ok());
  EXPECT_SOON(cluster().get(path).at({"status", "generated"}) == Value(false));

  stop();
  start({"--generate-validating-admission-policy=false"});
  const Value on = off.with({"spec", "autogen", "validatingAdmissionPolicy", "enabled"}, true);
  EXPECT_SOON(cluster().request("PATCH", path, on).ok());
  EXPECT_SOON(to_json(cluster().get(path)["status"]).contains("it is turned off"));
  EXPECT_TRUE(is_in_webhook() && !cluster().request("GET", generated).ok());
  stop();
  start();
}

}  // namespace
}  // namespace keelson::policy::serve
