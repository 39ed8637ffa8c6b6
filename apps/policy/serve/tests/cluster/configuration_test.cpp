#include <algorithm>

#include "keelson/value/json.h"

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

TEST_F(Serve, FollowsKyvernosConfigMapAndExemptsByWildcard) {
  stop();
  start({"--kyverno-compat", "--exempt-namespaces=spared-*"});
  for (const std::string_view ns : {"spared-a", "vendor-a", "vendor-b", "vendor-c"}) {
    create_namespace(ns, fmt::format("{{name: {}}}", ns));
  }
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: closed},
    spec: {rules: [{name: r, validate: {failureAction: Enforce, message: closed, deny: {}},
      match: {resources: {kinds: [ServiceAccount], names: [probe]}}}]}})");
  const auto probe = [](std::string_view ns, std::string_view query = "?dryRun=All",
                        std::string_view user = "admin") {
    return try_create(
        fmt::format(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{namespace: {}, name: probe}}}}",
            ns),
        query, user);
  };
  EXPECT_SOON(!probe("vendor-a").ok());
  EXPECT_TRUE(probe("spared-a").ok());
  EXPECT_FALSE(probe("vendor-a", "").ok());
  const auto has_event = [](std::string_view object, std::string_view fields) {
    const Value events = get("events");
    return std::ranges::any_of(events["items"].items(), [&](const Value& event) {
      return event.at({"involvedObject", "name"}).as_string() == object &&
             to_json(Value::array({event["reportingComponent"], event["action"],
                                   event["related"]["name"], event["message"]}))
                 .contains(fields);
    });
  };
  EXPECT_SOON(has_event("closed", R"("kyverno-admission","Resource Blocked","probe")"));

  create_map("keelson", "kyverno", R"({
    resourceFilters: '[ServiceAccount,vendor-a,*]', excludeUsernames: alice, defaultRegistry: 'a b',
    webhookLabels: '{"team": "platform"}',
    webhooks: '{"namespaceSelector": {"matchExpressions":
                 [{"key": "name", "operator": "NotIn", "values": ["vendor-b"]}]}}'})");
  EXPECT_SOON(probe("vendor-a").ok() && probe("vendor-b").ok());
  EXPECT_FALSE(probe("vendor-c").ok());
  EXPECT_TRUE(probe("vendor-c", "?dryRun=All", "alice").ok());
  const auto team = [] {
    return get("validatingwebhookconfigurations/keelson-policy")["metadata"]["labels"]["team"];
  };
  EXPECT_EQ(team(), Value("platform"));
  EXPECT_SOON(has_event("kyverno", "ignored: defaultRegistry"));

  // The API server refuses this condition, and the policies must come into force all the same.
  patch("configmaps/keelson/kyverno",
        R"({data: {matchConditions: '[{"name": "a", "expression": "1 +"}]'}})");
  EXPECT_SOON(!probe("vendor-b").ok());
  EXPECT_TRUE(is_ready("clusterpolicies/closed"));

  remove("configmaps/keelson/kyverno");
  EXPECT_SOON(!probe("vendor-a").ok());
  stop();
}

}  // namespace
}  // namespace keelson::policy::serve
