// The differential test of quotas, autoscalers and admission policies, with the history of the
// last.

#include "apps/controller_manager/tests/cluster/limit_histories.h"

#include <gtest/gtest.h>

#include "keelson/testing/wait.h"
#include "keelson/types/admissionregistration_v1.h"
#include "keelson/value/json.h"

namespace keelson::controller_manager::test::limits {
namespace {

using types::admissionregistration_v1::ValidatingAdmissionPolicy;

// No binding puts these policies in force.
class AdmissionPolicies final : public History {
 public:
  explicit AdmissionPolicies(Stage stage) : History(std::move(stage)) { install_herds(cluster()); }

  std::vector<std::string> controllers() const override {
    return {"validatingadmissionpolicy-status-controller"};
  }
  std::vector<Resource> resources() const override {
    return {ValidatingAdmissionPolicy::resource()};
  }

  void play(int round) override {
    // By now the other program has written the warnings that this one must take back.
    if (round == 2)
      cluster().patch(policy("builtin", "{}"), yaml(R"({spec: {validations: [
        {expression: "object.spec.replicas > 1"}]}})"));
    if (round != 0) return;
    cluster().create(policy("builtin", R"y({
        matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [apps],
          apiVersions: [v1], resources: [statefulsets, deployments, deployments/scale]}]},
        paramKind: {apiVersion: v1, kind: ConfigMap},
        variables: [{name: size, expression: object.spec.replicas},
                    {name: spec, expression: object.spec}, {name: broken, expression: object.nope}],
        validations: [
          {expression: "object.replicas > 1", messageExpression: "'has ' + object.spec.replicas"},
          {expression: "object.spec.serviceName != ''"},
          {expression: "object.metadata.namespace == oldObject.metadata.__namespace__"},
          {expression: "params.data['a'] == 1"},
          {expression: "variables.size == 'a'"},
          {expression: "variables.spec.nope == variables.broken"},
          {expression: "object.metadata.creationTimestamp == 'today'"},
          {expression: "object.metadata.name.startsWith(object.spec.replicas)"},
          {expression: "object.spec.template.spec.containers.all(c,\n  c.imag != '')"},
          {expression: "request.userInfo.username == namespaceObject.metadata.name"}]})y"));
    cluster().create(policy("custom", R"y({
        matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [limits.example.com],
          apiVersions: [v1], resources: [herds]}]},
        validations: [{expression: "object.spec.size > 1 && object.spec.max__dash__weight > 1.5"},
                      {expression: "object.spec.colour == 'red'"},
                      {expression: "object.metadata.labels['a'] == 1"}]})y"));
    cluster().create(policy("wildcard", R"y({
        matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: ["*"],
          apiVersions: [v1], resources: [pods]}]},
        validations: [{expression: "object.nope == 1"}]})y"));
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& each : policies()) {
      const Value& status = each["status"];
      const Value rest = status.without({"typeChecking", "expressionWarnings"});
      facts.insert(fmt::format("{} {}", each.name(), to_json(rest)));
      for (const Value& warning : status["typeChecking"]["expressionWarnings"].items())
        facts.insert(fmt::format("{} {}", each.name(), to_json(warning)));
    }
    return facts;
  }

  std::string awaited() const override {
    for (const Object& each : policies()) {
      const Value& status = each["status"];
      const bool is_sound = each.name().ends_with("wildcard") || each.metadata()["generation"] == 2;
      if (status["observedGeneration"] != each.metadata()["generation"] ||
          is_sound != (status["typeChecking"].size() == 0)) {
        return fmt::format("the status of {}", each.name());
      }
    }
    return {};
  }

 private:
  Object policy(std::string_view name, std::string_view spec) const {
    return Object::make(ValidatingAdmissionPolicy::resource(), "", fmt::format("{}.{}", ns(), name))
        .with({"spec"}, yaml(spec));
  }
  std::vector<Object> policies() const {
    std::vector<Object> found = cluster().objects().all("ValidatingAdmissionPolicy");
    std::erase_if(found, [&](const Object& each) { return !each.name().starts_with(ns() + "."); });
    return found;
  }
};

TEST(Differential, QuotasAutoscalersAndAdmissionPolicies) {
  expect_agreement({make_quotas, make_autoscalers, make_history<AdmissionPolicies>}, 4);
}

}  // namespace

const Resource& herds() {
  static const Resource kHerds{"limits.example.com", "v1", "herds", "Herd"};
  return kHerds;
}

void install_herds(Cluster& cluster) {
  testing::ControlPlane& plane = cluster.plane();
  plane.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", yaml(R"(
      {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
       metadata: {name: herds.limits.example.com},
       spec: {group: limits.example.com, scope: Namespaced, names: {plural: herds, kind: Herd},
              versions: [{name: v1, served: true, storage: true,
                subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size,
                                       labelSelectorPath: .status.selector}},
                schema: {openAPIV3Schema: {type: object, properties: {
                  spec: {type: object, properties: {size: {type: integer}, max-weight: {type: number}}},
                  status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}]}})"));
  EXPECT_TRUE(testing::eventually([&] {
    return plane.request("GET", "/apis/limits.example.com/v1/herds").ok() &&
           plane.get("/openapi/v3")["paths"].contains("apis/limits.example.com/v1");
  }));
}

}  // namespace keelson::controller_manager::test::limits
