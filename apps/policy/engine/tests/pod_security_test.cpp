#include "apps/policy/engine/pod_security/pod_security.h"

#include <gtest/gtest.h>

#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

namespace keelson::policy {
namespace {

constexpr std::string_view kRestrictedContainer = R"(
name: a
image: nginx
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
)";

// Each changes a Pod that is fit for the restricted level: its `spec`, its `container` or that
// container's `context`. `rule` is merged into the rule, and `fails` lists the failed checks.
constexpr std::string_view kPodSecurityCases = R"(
- {fails: []}
- {context: {allowPrivilegeEscalation: null}, fails: [allowPrivilegeEscalation]}
- {context: {appArmorProfile: {type: Unconfined}}, fails: [appArmorProfile]}
- {context: {capabilities: {add: [CHOWN]}}, fails: [capabilities_restricted]}
- {context: {capabilities: {add: [CHOWN]}}, rule: {level: baseline}, fails: []}
- {context: {capabilities: {add: [BPF]}}, fails: [capabilities_baseline, capabilities_restricted]}
- {spec: {hostIPC: true}, fails: [hostNamespaces]}
- {spec: {volumes: [{hostPath: {path: /}}]}, fails: [hostPathVolumes, restrictedVolumes]}
- {spec: {volumes: [{name: a, emptyDir: {}}, {name: b, image: {}}]}, fails: []}
- {container: {ports: [{hostPort: 0}, {hostPort: 80}]}, fails: [hostPorts]}
- {container: {lifecycle: {preStop: {httpGet: {host: a}}}}, fails: [hostProbesAndHostLifecycle]}
- {context: {privileged: true, procMount: Unmasked}, fails: [privileged, procMount]}
- {context: {runAsNonRoot: null}, fails: [runAsNonRoot]}
- {context: {runAsNonRoot: null}, spec: {securityContext: {runAsNonRoot: true}}, fails: []}
- {spec: {securityContext: {runAsUser: 0}}, fails: [runAsUser]}
- {context: {seLinuxOptions: {type: container_engine_t}}, fails: []}
- context: {seLinuxOptions: {type: container_engine_t}}
  rule: {version: v1.30}
  fails: [seLinuxOptions]
- {context: {seccompProfile: null}, fails: [seccompProfile_restricted]}
- {context: {seccompProfile: null}, spec: {os: {name: windows}}, fails: []}
- {spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem}]}}, fails: []}
- spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem}]}}
  rule: {version: v1.31}
  fails: [sysctls]
- {context: {windowsOptions: {hostProcess: true}}, fails: [windowsHostProcess]}
- context: {privileged: true}
  spec: {initContainers: [{name: b, image: other, securityContext: {privileged: true}}]}
  rule: {level: baseline, exclude: [{controlName: Privileged Containers, images: [ng*]}]}
  fails: [privileged]
- context: {privileged: true}
  spec: {hostPID: true}
  rule:
    exclude: [{controlName: Privileged Containers, images: [ng*]}, {controlName: Host Namespaces}]
  fails: []
- container: {ports: [{hostPort: 80}]}
  rule: &web
    exclude:
    - controlName: Host Ports
      images: ["*"]
      restrictedField: spec.containers[*].ports[*].hostPort
      values: ["80"]
  fails: []
- {container: {ports: [{hostPort: 80}, {hostPort: 22}]}, rule: *web, fails: [hostPorts]}
- {context: {seccompProfile: null}, rule: {exclude: [{controlName: Seccomp}]}, fails: []}
)";

Value merged_with(const Value& base, const Value& patch) {
  return patch.is_null() ? base : apply_merge_patch(base, patch);
}

Result<PodSecurity::Verdict> baseline_verdict(std::string_view resource,
                                              std::string_view exceptions = "[]") {
  return PodSecurity::compile(*parse_yaml("{level: baseline, version: latest}"))
      ->evaluate("r", *parse_yaml(resource),
                 *parse_pod_security_exclusions(*parse_yaml(exceptions)));
}

TEST(PodSecurity, FailsTheChecksThatAPodBreaks) {
  const Value cases = *parse_yaml(kPodSecurityCases);
  for (const Value& each : cases.items()) {
    Value container = merged_with(*parse_yaml(kRestrictedContainer), each["container"]);
    container = container.with("securityContext",
                               merged_with(container["securityContext"], each["context"]));
    const Value pod = Value::map(
        {{"kind", "Pod"}, {"spec", each["spec"].with("containers", Value::array({container}))}});
    const auto rule =
        PodSecurity::compile(merged_with(Value::map({{"level", "restricted"}}), each["rule"]));
    ASSERT_TRUE(rule) << each;
    const auto verdict = rule->evaluate("r", pod);
    ASSERT_TRUE(verdict) << each;
    const std::vector<Value> failed(verdict->failed_checks.begin(), verdict->failed_checks.end());
    EXPECT_EQ(Value::array(failed), each["fails"]) << each;
    EXPECT_EQ(verdict->outcome == PodSecurity::Verdict::Outcome::pass, failed.empty()) << each;
  }
}

TEST(PodSecurity, ReportsAControllersFieldsUnlessExcepted) {
  constexpr std::string_view kJob = "{kind: Job, spec: {template: {spec: {hostPID: true}}}}";
  EXPECT_EQ(baseline_verdict(kJob)->message,
            R"(Validation rule 'r' failed. It violates PodSecurity "baseline:latest": )"
            "(Forbidden reason: host namespaces, field error list: "
            "[spec.template.spec.hostPID is forbidden, forbidden values found: true])");
  EXPECT_EQ(baseline_verdict(kJob, "[{controlName: Host Namespaces}]")->outcome,
            PodSecurity::Verdict::Outcome::excepted);
}

TEST(PodSecurity, RefusesWhatItCannotRead) {
  const auto verdict = baseline_verdict(
      "{kind: Pod, spec: {containers: [{securityContext: {privileged: 'true'}}]}}");
  ASSERT_FALSE(verdict);
  EXPECT_EQ(verdict.error().message(),
            "spec.containers[0].securityContext.privileged must be a boolean");
  EXPECT_FALSE(baseline_verdict("kind: Service"));
  for (const char* rule : {"{level: strict}", "{level: baseline, version: 1.25}",
                           "{level: baseline, exclude: [{controlName: Host ports}]}"}) {
    EXPECT_FALSE(PodSecurity::compile(*parse_yaml(rule))) << rule;
  }
}

TEST(PodSecurity, NamesTheImagesThatFailEachControl) {
  const Value pod = parse_yaml(R"({kind: Pod, spec: {hostPID: true, containers: [
    {name: a, image: nginx, securityContext: {privileged: true}}, {name: b, image: fine}]}})")
                        .value();
  const auto rule = PodSecurity::compile(Value::map({{"level", "baseline"}}));
  EXPECT_EQ(
      rule.value().evaluate("r", pod).value().controls_json,
      R"([{"ID":"hostNamespaces","Name":"Host Namespaces","Images":null},)"
      R"({"ID":"privileged","Name":"Privileged Containers","Images":["docker.io/nginx:latest"]}])");
}

}  // namespace
}  // namespace keelson::policy
