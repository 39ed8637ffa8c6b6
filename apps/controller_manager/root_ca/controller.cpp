#include "apps/controller_manager/root_ca/controller.h"

namespace keelson::controller_manager {
namespace {

constexpr std::string_view kRootCaName = "kube-root-ca.crt";
constexpr std::string_view kDescriptionKey = "kubernetes.io/description";
// As kube-controller-manager writes it, so that the ConfigMap is the same whichever made it.
constexpr std::string_view kRootCaDescription =
    "Contains a CA bundle that can be used to verify the kube-apiserver when using internal "
    "endpoints such as the internal service IP or kubernetes.default.svc. No other usage is "
    "guaranteed across distributions of Kubernetes clusters.";

}  // namespace

Result<Plan> reconcile_root_ca(const Object& ns, View& view, const std::string& root_ca) {
  if (ns.is_deleting()) return Plan();
  const Value data = Value::map({{"ca.crt", root_ca}});
  const auto published = [&](const Object& map) {
    return map.with({"data"}, data).with_annotation(kDescriptionKey, kRootCaDescription);
  };
  const auto cached = view.get(resources::config_maps(), ns.name(), kRootCaName);
  if (!cached)
    return Plan().create(published(Object::make(resources::config_maps(), ns.name(), kRootCaName)));
  // Erasing the bundle would cut every Pod off from the API server.
  if (root_ca.empty()) return Plan().waiting_for("--root-ca-file, since no CA is known");
  if (view.remembered().as_string() == cached->resource_version()) return Plan();
  KEELSON_TRY(const Object map, view.whole(*cached));
  if (map["data"] == data && !map.annotation(kDescriptionKey).value_or("").empty())
    return Plan().remember(map.resource_version());
  return Plan().replace(map, published(map));
}

// The garbage collector widens this watch to every ConfigMap. It is therefore of metadata only,
// and each version of a kube-root-ca.crt is fetched once.
Controller root_ca_controller(const std::string& root_ca) {
  const FieldSelector by_name({{.field = "metadata.name", .value = std::string(kRootCaName)}});
  return {.name = "root-ca-cert-publisher",
          .resource = resources::namespaces(),
          .reconcile = ObjectReconciler(reconcile_root_ca, root_ca),
          .caches = {{.query = {.resource = resources::namespaces()}, .fields = {"metadata.name"}},
                     {.query = {.resource = resources::config_maps(), .fields = by_name},
                      .fields = {"metadata.resourceVersion"},
                      .may_widen = true}}};
}

}  // namespace keelson::controller_manager
