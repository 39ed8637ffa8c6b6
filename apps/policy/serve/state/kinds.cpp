#include "apps/policy/serve/state/kinds.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

namespace keelson::policy::serve {
namespace {

using Role = CustomKind::Role;

constexpr std::string_view kCelGroup = "policies.kyverno.io";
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

Value schema_of(const CustomKind& kind) {
  Value open = Value::map({{"type", "object"}, {"x-kubernetes-preserve-unknown-fields", true}});
  if (kind.role == Role::report) return open;
  const Value on = Value::map({{"type", "boolean"}, {"default", true}});
  const Value spec =
      is_classic_policy(kind)
          ? open.with("properties", Value::map({{"admission", on}, {"background", on}}))
          : open;
  return Value::map({{"type", "object"},
                     {"required", Value::array({"spec"})},
                     {"properties", Value::map({{"spec", spec}, {"status", open}})}});
}

}  // namespace

Resource CustomKind::resource() const {
  return {.group = std::string(group),
          .version = std::string(versions.substr(0, versions.find(','))),
          .plural = std::string(plural),
          .kind = std::string(kind),
          .namespaced = namespaced};
}

Value CustomKind::definition() const {
  std::vector<Value> served;
  for (const std::string_view version : split(versions, ',')) {
    const Value entry = Value::map({{"name", version},
                                    {"served", true},
                                    {"storage", served.empty()},
                                    {"additionalPrinterColumns", columns_of(*this)}})
                            .with({"schema", "openAPIV3Schema"}, schema_of(*this));
    served.push_back(role == Role::report ? entry
                                          : entry.with({"subresources", "status"}, Value::map()));
  }
  Value names = Value::map({{"kind", kind}, {"plural", plural}, {"singular", to_lower(kind)}});
  if (!short_name.empty()) names = names.with("shortNames", Value::array({short_name}));
  if (role != Role::report) names = names.with("categories", Value::array({"kyverno"}));
  return Value::map({{"apiVersion", "apiextensions.k8s.io/v1"},
                     {"kind", "CustomResourceDefinition"},
                     {"metadata", Value::map({{"name", resource().qualified_name()}})},
                     {"spec", Value::map({{"group", group},
                                          {"names", names},
                                          {"scope", namespaced ? "Namespaced" : "Cluster"},
                                          {"versions", Value::take_array(served)}})}});
}

std::span<const CustomKind> custom_kinds() { return kCustomKinds; }

Resource report_resource(bool namespaced) {
  return std::ranges::find_if(kCustomKinds,
                              [&](const CustomKind& kind) {
                                return kind.role == Role::report && kind.namespaced == namespaced;
                              })
      ->resource();
}

}  // namespace keelson::policy::serve
