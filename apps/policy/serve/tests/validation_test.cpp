#include <gtest/gtest.h>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

#include "apps/policy/serve/admission/policy_check.h"
#include "apps/policy/serve/validation/kyverno_validation.h"

namespace keelson::policy::serve {
namespace {

Value policy_for(const Value& test_case) {
  const auto merged = [&](std::string_view yaml, std::string_view part) {
    const Value base = parse_yaml(yaml).value();
    return test_case.contains(part) ? apply_merge_patch(base, test_case[part]) : base;
  };
  const Value rule =
      merged("{name: r, match: {resources: {kinds: [Pod]}}, validate: {deny: {}}}", "rule");
  Value policy =
      merged("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}}", "document");
  if (policy.contains("spec")) return policy;
  return policy.with("spec", merged("{}", "spec").with("rules", Value::array({rule})));
}

ApiResources pods_and_namespaces() {
  return {.entries = {{.resource = resources::pods(), .subresources = {"exec"}},
                      {.resource = resources::namespaces()}}};
}

TEST(KyvernoValidation, SaysWhatKyvernoSays) {
  const Value cases =
      parse_yaml(read_file("apps/policy/serve/tests/validation_cases.yaml").value()).value();
  ASSERT_GT(cases.size(), 30U);
  for (const Value& each : cases.items()) {
    const KyvernoVerdict verdict = validate_as_kyverno(policy_for(each), pods_and_namespaces());
    const std::string said = verdict.refusal.empty() ? join(verdict.warnings, "") : verdict.refusal;
    EXPECT_TRUE(each.contains("says") ? said.contains(each["says"].as_string()) : said.empty())
        << to_json(each) << "\n"
        << said;
  }
}

TEST(KyvernoValidation, RefusesOnlyWithTheFlag) {
  const ApiResources api = pods_and_namespaces();
  const LookupResults lookups;
  LookupCluster cluster(api, lookups);
  const Value policy = policy_for(parse_yaml("{spec: {webhookTimeoutSeconds: 31}}").value());
  const AdmissionRequest request{.value = Value::map({{"object", policy}})};
  const std::string cause =
      "spec.webhookTimeoutSeconds: Invalid value: 31: the timeout value must be between 1 and 30 "
      "seconds";
  const AdmissionVerdict lenient = check_policy(request, {}, cluster);
  EXPECT_TRUE(lenient.allowed);
  EXPECT_EQ(lenient.warnings, std::vector{"Kyverno would refuse this: " + cause});
  const AdmissionVerdict strict = check_policy(request, {.kyverno_compat = true}, cluster);
  EXPECT_FALSE(strict.allowed);
  EXPECT_EQ(strict.message, cause);
}

}  // namespace
}  // namespace keelson::policy::serve
