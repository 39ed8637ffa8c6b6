#include "apps/policy/serve/state/kinds.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/rewrite.h"
#include "apps/policy/serve/state/schemas.h"

namespace keelson::policy::serve {
namespace {

using Role = CustomKind::Role;

constexpr std::string_view kCelGroup = "policies.kyverno.io";
constexpr std::string_view kOpenReportsGroup = "openreports.io";
constexpr std::string_view kCelVersions = "v1beta1,v1,v1alpha1";

constexpr auto kCustomKinds = std::to_array<CustomKind>({
    {Role::policy, "kyverno.io", "ClusterPolicy", "clusterpolicies", "cpol", "v1,v2beta1"},
    {Role::policy, "kyverno.io", "Policy", "policies", "pol", "v1,v2beta1", true},
    {Role::policy, kCelGroup, "MutatingPolicy", "mutatingpolicies", "mpol", kCelVersions},
    {Role::policy, kCelGroup, "NamespacedMutatingPolicy", "namespacedmutatingpolicies", "nmpol",
     kCelVersions, true},
    {Role::policy, kCelGroup, "ValidatingPolicy", "validatingpolicies", "vpol", kCelVersions},
    {Role::policy, kCelGroup, "NamespacedValidatingPolicy", "namespacedvalidatingpolicies", "nvpol",
     kCelVersions, true},
    {Role::policy, kCelGroup, "GeneratingPolicy", "generatingpolicies", "gpol", kCelVersions},
    {Role::policy, kCelGroup, "NamespacedGeneratingPolicy", "namespacedgeneratingpolicies", "ngpol",
     kCelVersions, true},
    {Role::policy, kCelGroup, "DeletingPolicy", "deletingpolicies", "dpol", kCelVersions},
    {Role::policy, kCelGroup, "NamespacedDeletingPolicy", "namespaceddeletingpolicies", "ndpol",
     kCelVersions, true},
    {Role::policy, "kyverno.io", "ClusterCleanupPolicy", "clustercleanuppolicies", "ccleanpol",
     "v2,v2beta1"},
    {Role::policy, "kyverno.io", "CleanupPolicy", "cleanuppolicies", "cleanpol", "v2,v2beta1",
     true},
    // These are here to be refused, and not overlooked.
    {Role::policy, kCelGroup, "ImageValidatingPolicy", "imagevalidatingpolicies", "ivpol",
     kCelVersions},
    {Role::policy, kCelGroup, "NamespacedImageValidatingPolicy",
     "namespacedimagevalidatingpolicies", "nivpol", kCelVersions, true},
    {Role::exception, kCelGroup, "PolicyException", "policyexceptions", "", kCelVersions, true},
    {Role::exception, "kyverno.io", "PolicyException", "policyexceptions", "polex", "v2,v2beta1",
     true},
    {Role::global_entry, "kyverno.io", "GlobalContextEntry", "globalcontextentries", "gctxentry",
     "v2,v2beta1,v2alpha1"},
    {Role::report, "wgpolicyk8s.io", "ClusterPolicyReport", "clusterpolicyreports", "cpolr",
     "v1alpha2"},
    {Role::report, "wgpolicyk8s.io", "PolicyReport", "policyreports", "polr", "v1alpha2", true},
    {Role::report, kOpenReportsGroup, "ClusterReport", "clusterreports", "creps", "v1alpha1"},
    {Role::report, kOpenReportsGroup, "Report", "reports", "reps", "v1alpha1", true},
});

Value column(std::string_view name, std::string_view type, std::string_view path) {
  return Value::map({{"name", name}, {"type", type}, {"jsonPath", path}});
}

bool is_classic_policy(const CustomKind& kind) {
  return kind.kind == "ClusterPolicy" || kind.kind == "Policy";
}

Value columns_of(const CustomKind& kind) {
  std::vector<Value> columns;
  if (kind.role == Role::report) {
    columns = {column("Kind", "string", ".scope.kind"), column("Name", "string", ".scope.name")};
    for (const std::string_view name : {"Pass", "Fail", "Warn", "Error", "Skip"}) {
      columns.push_back(column(name, "integer", ".summary." + to_lower(name)));
    }
  }
  if (is_classic_policy(kind)) {
    columns = {column("Admission", "boolean", ".spec.admission"),
               column("Background", "boolean", ".spec.background")};
  }
  const std::string ready = R"(.status.conditions[?(@.type=="Ready")])";
  if (kind.role == Role::policy) columns.push_back(column("Ready", "string", ready + ".status"));
  columns.push_back(column("Age", "date", ".metadata.creationTimestamp"));
  if (kind.role == Role::policy) columns.push_back(column("Message", "string", ready + ".message"));
  return Value::take_array(columns);
}

Value definition_with(const CustomKind& kind, const Value& schema) {
  std::vector<Value> served;
  for (const std::string_view version : split(kind.versions, ',')) {
    const Value entry = Value::map({{"name", version},
                                    {"served", true},
                                    {"storage", served.empty()},
                                    {"additionalPrinterColumns", columns_of(kind)}})
                            .with({"schema", "openAPIV3Schema"}, schema);
    served.push_back(
        kind.role == Role::report ? entry : entry.with({"subresources", "status"}, Value::map()));
  }
  Value names =
      Value::map({{"kind", kind.kind}, {"plural", kind.plural}, {"singular", to_lower(kind.kind)}});
  if (!kind.short_name.empty()) names = names.with("shortNames", Value::array({kind.short_name}));
  if (kind.role != Role::report) names = names.with("categories", Value::array({"kyverno"}));
  return Value::map({{"apiVersion", "apiextensions.k8s.io/v1"},
                     {"kind", "CustomResourceDefinition"},
                     {"metadata", Value::map({{"name", kind.resource().qualified_name()}})},
                     {"spec", Value::map({{"group", kind.group},
                                          {"names", names},
                                          {"scope", kind.namespaced ? "Namespaced" : "Cluster"},
                                          {"versions", Value::take_array(served)}})}});
}

}  // namespace

Resource CustomKind::resource() const {
  return {.group = std::string(group),
          .version = std::string(versions.substr(0, versions.find(','))),
          .plural = std::string(plural),
          .kind = std::string(kind),
          .namespaced = namespaced};
}

Value CustomKind::definition() const { return definition_with(*this, schema_of(*this)); }

// Spelled out for each version, the schemas would run to tens of thousands of lines.
std::string CustomKind::definition_yaml() const {
  constexpr std::string_view kMark = "SCHEMA";
  std::string text = to_yaml(definition_with(*this, kMark));
  text.replace(text.find(kMark), kMark.size(), "&schema " + to_json(schema_of(*this)));
  return replace_all(text, kMark, "*schema");
}

std::span<const CustomKind> custom_kinds() { return kCustomKinds; }

Resource report_resource(bool namespaced, bool openreports) {
  return std::ranges::find_if(kCustomKinds,
                              [&](const CustomKind& kind) {
                                return kind.role == Role::report && kind.namespaced == namespaced &&
                                       (kind.group == kOpenReportsGroup) == openreports;
                              })
      ->resource();
}

bool is_report(const Resource& resource) {
  return std::ranges::any_of(kCustomKinds, [&](const CustomKind& kind) {
    return kind.role == Role::report && kind.group == resource.group;
  });
}

}  // namespace keelson::policy::serve
