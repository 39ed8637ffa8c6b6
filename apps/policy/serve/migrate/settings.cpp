// Kyverno's flags and ConfigMap, as the chart's values.

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "apps/policy/engine/configuration.h"
#include "apps/policy/serve/migrate/assessment.h"
#include "apps/policy/serve/state/policy_set.h"

namespace keelson::policy::serve {
namespace {

// A flag of Kyverno's that changes what users see. The rest tune or connect its own processes.
struct KyvernoFlag {
  std::string_view name;
  // The value with which Kyverno does what keelson does without a flag.
  std::string_view usual;
  std::string_view counterpart;
};

constexpr auto kKyvernoFlags = std::to_array<KyvernoFlag>({
    {"admissionReports", "true", ""},
    {"allowInsecureRegistry", "false", "allow-insecure-registry"},
    {"allowedResults", "pass,fail,error,skip,warn", "allowed-results"},
    {"allowedResults", "pass,fail,error,warn,skip", "allowed-results"},
    {"autoUpdateWebhooks", "true", ""},
    {"backgroundScan", "true", ""},
    {"backgroundScanInterval", "1h", "background-scan-interval"},
    {"enableReporting", "validate,mutate,mutateExisting,imageVerify,generate", "enable-reporting"},
    {"excludeBootstrapResources", "false", ""},
    {"forceFailurePolicyIgnore", "false", "force-failure-policy-ignore"},
    {"generateMutatingAdmissionPolicy", "true", "generate-mutating-admission-policy"},
    {"generateValidatingAdmissionPolicy", "true", "generate-validating-admission-policy"},
    {"imagePullSecrets", "", "image-pull-secrets"},
    {"imageVerifyCacheEnabled", "true", "image-verify-cache-enabled"},
    {"imageVerifyCacheMaxSize", "1000", "image-verify-cache-max-size"},
    {"imageVerifyCacheTTLDuration", "60m", "image-verify-cache-ttl-duration"},
    {"mutatingAdmissionPolicyReports", "true", "mutating-admission-policy-reports"},
    {"omitEvents", "", "omit-events"},
    {"openreportsEnabled", "false", "openreports"},
    {"policyReports", "true", "reports"},
    {"protectManagedResources", "false", ""},
    {"registryCredentialHelpers", "", "registry-credential-helpers"},
    {"skipResourceFilters", "true", "skip-resource-filters"},
    {"tufMirror", "", "tuf-mirror"},
    {"tufRoot", "", "tuf-root"},
    {"tufRootRaw", "", "tuf-root-raw"},
    {"validatingAdmissionPolicyReports", "true", "validating-admission-policy-reports"},
    {"webhookTimeout", "10", ""},
});

// Whether Kyverno left the whole namespace alone, by its webhooks' selector or by a filter.
bool skips_namespace(const Configuration& configuration, std::string_view ns) {
  const auto selector = LabelSelector::from_value(configuration.namespace_selector);
  const auto excludes = [&](const LabelSelector::Requirement& each) {
    return each.key == "kubernetes.io/metadata.name" &&
           each.op == LabelSelector::Operator::not_in && std::ranges::count(each.values, ns) > 0;
  };
  const Resource any_kind{"any.example.com", "v1", "anythings", "Anything"};
  return (selector && std::ranges::any_of(selector->requirements(), excludes)) ||
         configuration.filtered(any_kind, "", ns, "any-name") == Filtered::all_rules;
}

void assess_config_map(const Installation& installation, std::vector<Value>& arguments,
                       Assessment& assessment) {
  if (!installation.config_map) {
    assessment.differences.push_back(
        fmt::format("there is no ConfigMap {}/{}, so keelson's own exemptions apply",
                    installation.ns, installation.config_map_name));
    return;
  }
  const Configuration configuration = Configuration::of((*installation.config_map)["data"]);
  for (const std::string& problem : configuration.problems) {
    assessment.differences.push_back("this setting of the ConfigMap is ignored: " + problem);
  }
  if (installation.config_map_name != "kyverno")
    assessment.values = assessment.values.with("configMap", installation.config_map_name);
  if (!skips_namespace(configuration, "kube-system"))
    assessment.values = assessment.values.with("exemptNamespaces", Value::array());
  if (std::ranges::count(configuration.excluded.groups, "system:nodes") == 0)
    arguments.emplace_back("--exempt-groups=");
  if (!skips_namespace(configuration, installation.ns)) {
    assessment.stops.push_back(
        fmt::format("Kyverno reviews requests in {}, and keelson never reviews its own namespace",
                    installation.ns));
  }
}

// It drops the flags that Kyverno ignores.
void assess_image_flags(const Installation& installation, std::map<std::string, std::string>& flags,
                        Assessment& assessment) {
  if (parse_boolean(flags["enableTuf"]) != true) {
    for (const char* name : {"tufMirror", "tufRoot", "tufRootRaw"}) flags.erase(name);
  }
  const std::string& root = flags["tufRoot"];
  if (!root.empty() && !root.starts_with("http")) {
    assessment.differences.push_back(fmt::format(
        "--tufRoot is {}: give keelson the same with extraVolumes or extraEnv", quote(root)));
  }
  const bool reads_registries = std::ranges::any_of(installation.documents, [](const Object& one) {
    return one.kind().ends_with("ImageValidatingPolicy") ||
           mentions(one["spec"], {"GetMetadata"}, {"verifyImages", "imageRegistry"});
  });
  if (reads_registries) {
    assessment.differences.emplace_back(
        "keelson does not log in to registries with an identity of Amazon, Azure or Google: "
        "private images there need a pull Secret");
  }
}

}  // namespace

void assess_settings(const Installation& installation, const std::set<std::string>& serve_flags,
                     Assessment& assessment) {
  std::map<std::string, std::string> flags = flags_of(installation);
  std::vector<Value> arguments;
  const auto runs = [&](std::string_view component) {
    return std::ranges::any_of(installation.deployments, [&](const Object& deployment) {
      return deployment.label("app.kubernetes.io/component") == component;
    });
  };
  if (installation.deployments.empty()) {
    assessment.differences.push_back(fmt::format(
        "the namespace {} has no Deployment of Kyverno's, so its flags and rights are not known",
        installation.ns));
  } else {
    if (!runs("reports-controller")) flags["policyReports"] = "false";
    if (!runs("background-controller"))
      assessment.differences.emplace_back(
          "Kyverno's background controller is off, but keelson runs generate and mutate-existing "
          "rules");
    if (!runs("cleanup-controller")) {
      arguments.emplace_back("--ttl-label=false");
      assessment.differences.emplace_back(
          "Kyverno's cleanup controller is off, but keelson runs cleanup policies");
    } else {
      assessment.differences.emplace_back(
          "the TTL label will delete whatever keelson may, which is more than Kyverno's cleanup "
          "controller may: --ttl-label=false turns it off");
    }
  }

  assess_image_flags(installation, flags, assessment);
  for (const KyvernoFlag& flag : kKyvernoFlags) {
    const auto given = flags.find(std::string(flag.name));
    if (given == flags.end() || given->second == flag.usual) continue;
    if (serve_flags.contains(std::string(flag.counterpart))) {
      arguments.emplace_back(fmt::format("--{}={}", flag.counterpart, given->second));
      continue;
    }
    (flag.name == "protectManagedResources" ? assessment.stops : assessment.differences)
        .push_back(fmt::format("keelson has nothing like --{}={}", flag.name, given->second));
  }

  const std::string& exception_namespace = flags["exceptionNamespace"];
  if (parse_boolean(flags["enablePolicyException"]) == true && !exception_namespace.empty()) {
    assessment.values =
        assessment.values.with("exceptionNamespaces", Value::array({exception_namespace}));
  } else if (std::ranges::count(installation.documents, "PolicyException", &Object::kind) > 0) {
    assessment.differences.emplace_back(
        "there are PolicyExceptions, but no flag turns them on: they count only once "
        "exceptionNamespaces is set");
  }
  assess_config_map(installation, arguments, assessment);
  if (!arguments.empty())
    assessment.values = assessment.values.with("extraArgs", Value::take_array(arguments));
}

}  // namespace keelson::policy::serve
