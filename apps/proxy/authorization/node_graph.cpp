#include "apps/proxy/authorization/node_graph.h"

#include <algorithm>
#include <map>
#include <set>

namespace keelson::proxy::authorization {
namespace {

constexpr std::string_view kClaims = "persistentvolumeclaims";

// A field of a Pod that names an object in its namespace. The path may lead through lists.
struct Reference {
  std::string_view resource;
  std::string path;
};

const std::vector<Reference>& pod_references() {
  static const std::vector<Reference> kAll = [] {
    std::vector<Reference> all = {{"serviceaccounts", "spec.serviceAccountName"},
                                  {"secrets", "spec.imagePullSecrets.name"},
                                  {"secrets", "spec.volumes.secret.secretName"},
                                  {"secrets", "spec.volumes.azureFile.secretName"},
                                  {"secrets", "spec.volumes.csi.nodePublishSecretRef.name"},
                                  {"secrets", "spec.volumes.projected.sources.secret.name"},
                                  {"configmaps", "spec.volumes.configMap.name"},
                                  {"configmaps", "spec.volumes.projected.sources.configMap.name"},
                                  {kClaims, "spec.volumes.persistentVolumeClaim.claimName"},
                                  {"resourceclaims", "spec.resourceClaims.resourceClaimName"}};
    for (const char* driver :
         {"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"}) {
      all.push_back({"secrets", fmt::format("spec.volumes.{}.secretRef.name", driver)});
    }
    for (const char* list : {"containers", "initContainers", "ephemeralContainers"}) {
      for (const auto& [resource, stem] :
           {std::pair("secrets", "secret"), std::pair("configmaps", "configMap")}) {
        all.push_back({resource, fmt::format("spec.{}.envFrom.{}Ref.name", list, stem)});
        all.push_back({resource, fmt::format("spec.{}.env.valueFrom.{}KeyRef.name", list, stem)});
      }
    }
    return all;
  }();
  return kAll;
}

FieldMask pod_fields() {
  std::vector<std::string_view> paths = {"metadata.annotations[kubernetes.io/config.mirror]",
                                         "spec.nodeName",
                                         "spec.volumes.name",
                                         "spec.volumes.ephemeral",
                                         "spec.resourceClaims",
                                         "status.resourceClaimStatuses"};
  for (const Reference& reference : pod_references()) paths.push_back(reference.path);
  return *FieldMask::parse(paths);
}

using NamesByResource = std::map<std::string_view, std::set<std::string>>;

void collect_names(const Value& value, std::string_view path, std::set<std::string>& names) {
  for (const Value& item : value.items()) collect_names(item, path, names);
  if (path.empty() && !value.as_string().empty()) names.emplace(value.as_string());
  if (path.empty() || !value.is_map()) return;
  const std::size_t dot = path.find('.');
  collect_names(value[path.substr(0, dot)],
                dot == std::string_view::npos ? "" : path.substr(dot + 1), names);
}

NamesByResource names_used_by(const Object& pod) {
  NamesByResource used;
  for (const Reference& reference : pod_references()) {
    collect_names(pod.value(), reference.path, used[reference.resource]);
  }
  for (const Value& volume : pod["spec"]["volumes"].items()) {
    if (!volume["ephemeral"].is_map()) continue;
    used[kClaims].insert(fmt::format("{}-{}", pod.name(), volume["name"].as_string()));
  }
  for (const Value& claim : pod["spec"]["resourceClaims"].items()) {
    if (claim["resourceClaimTemplateName"].as_string().empty()) continue;
    for (const Value& status : pod["status"]["resourceClaimStatuses"].items()) {
      if (status["name"] != claim["name"]) continue;
      collect_names(status, "resourceClaimName", used["resourceclaims"]);
    }
  }
  return used;
}

Value summarize_node_name(const Object& object) {
  return Value::map({{"node", object["spec"]["nodeName"].as_string()}});
}

// Such as {node: a, uses: {secrets: [b, c]}}.
Value summarize_pod(const Object& pod) {
  // A Node can create mirror Pods, and must not gain rights by that.
  if (pod.annotation("kubernetes.io/config.mirror")) return summarize_node_name(pod);
  std::vector<Member> uses;
  for (const auto& [resource, names] : names_used_by(pod)) {
    if (names.empty()) continue;
    uses.push_back({resource, Value::array(std::vector<Value>(names.begin(), names.end()))});
  }
  return summarize_node_name(pod).with("uses", Value::map(std::move(uses)));
}

// Such as {claim: a/b, secrets: [a/c]}, with only the Secrets that a kubelet needs.
Value summarize_volume(const Object& volume) {
  const Value& spec = volume["spec"];
  const std::string_view claim_ns = spec["claimRef"]["namespace"].as_string();
  std::vector<Value> secrets;
  const auto add = [&](const Value& ns, const Value& name, std::string_view default_ns) {
    const std::string_view in = ns.as_string().empty() ? default_ns : ns.as_string();
    if (in.empty() || name.as_string().empty()) return;
    secrets.emplace_back(Key(in, name.as_string()).text());
  };
  const auto add_reference = [&](const Value& reference, std::string_view default_ns) {
    add(reference["namespace"], reference["name"], default_ns);
  };
  add(spec["azureFile"]["secretNamespace"], spec["azureFile"]["secretName"], claim_ns);
  for (const char* driver : {"cephfs", "flexVolume", "iscsi", "rbd", "scaleIO"}) {
    add_reference(spec[driver]["secretRef"], claim_ns);
  }
  for (const char* driver : {"cinder", "storageos"}) add_reference(spec[driver]["secretRef"], "");
  for (const char* field : {"nodeExpandSecretRef", "nodePublishSecretRef", "nodeStageSecretRef"}) {
    add_reference(spec["csi"][field], "");
  }
  return Value::map(
      {{"claim", fmt::format("{}/{}", claim_ns, spec["claimRef"]["name"].as_string())},
       {"secrets", Value::array(std::move(secrets))}});
}

// Finds summaries by one of their fields.
Index index_by(const std::string& field) {
  const auto terms = [](const Object& summary, const std::string& name) {
    return std::vector<std::string>{std::string(summary[name].as_string())};
  };
  return {field, {terms, field}};
}

std::vector<std::string> namespace_and_node(const Object& pod) {
  return {std::string(Key(pod.ns(), pod["node"].as_string()).text())};
}

Source node_bound_source(Resource resource) {
  return Source({.resource = std::move(resource),
                 .fields = {"spec.nodeName"},
                 .summarize = summarize_node_name});
}

bool is_bound_to(std::string_view node, const Source& source, const Attributes& asked) {
  const Snapshot objects = source.objects();
  const Object* object = objects.get(Key(asked.ns, asked.name));
  return object != nullptr && (*object)["node"].as_string() == node;
}

bool has_name(const Value& names, std::string_view name) {
  return std::ranges::count(names.items(), name, &Value::as_string) > 0;
}

}  // namespace

NodeGraph::NodeGraph()
    : pods_({resources::pods(),
             pod_fields(),
             summarize_pod,
             {index_by("node"), {"namespace/node", &namespace_and_node}}}),
      volumes_({{"", "v1", "persistentvolumes", "PersistentVolume", false},
                {"spec"},
                summarize_volume,
                {index_by("claim")}}),
      attachments_(node_bound_source(
          {"storage.k8s.io", "v1", "volumeattachments", "VolumeAttachment", false})),
      slices_(
          node_bound_source({"resource.k8s.io", "v1", "resourceslices", "ResourceSlice", false})) {}

std::vector<const Source*> NodeGraph::sources() const {
  return {&pods_, &volumes_, &attachments_, &slices_};
}

bool NodeGraph::relates(std::string_view node, const Attributes& asked) const {
  if (asked.name.empty()) return false;
  if (asked.resource == "pods") return is_bound_to(node, pods_, asked);
  if (asked.resource == "volumeattachments") return is_bound_to(node, attachments_, asked);
  if (asked.resource == "resourceslices") return is_bound_to(node, slices_, asked);
  // A Node has a few hundred Pods at most, so going through them is cheaper than keeping an edge
  // for each object that each Pod uses.
  const Snapshot pods = pods_.objects();
  const auto uses_it = [&](const Object& pod) {
    return pod.ns() == asked.ns && has_name(pod["uses"][asked.resource], asked.name);
  };
  return std::ranges::any_of(*pods.find("namespace/node", Key(asked.ns, node).text()), uses_it) ||
         is_behind_claim(pods, node, asked);
}

bool NodeGraph::is_behind_claim(const Snapshot& pods, std::string_view node,
                                const Attributes& asked) const {
  const bool is_secret = asked.resource == "secrets";
  if (!is_secret && asked.resource != "persistentvolumes") return false;
  const Key wanted(asked.ns, asked.name);
  const auto is_or_uses_it = [&](const Object& volume) {
    return is_secret ? has_name(volume["secrets"], wanted.text()) : volume.key() == wanted;
  };
  const Snapshot volumes = volumes_.objects();
  const std::vector<Object> on_node = *pods.find("node", node);
  for (const Object& pod : on_node) {
    for (const Value& claim : pod["uses"][kClaims].items()) {
      // No claim has a slash in its name, and one here could be taken for another namespace's.
      if (claim.as_string().contains('/')) continue;
      const std::vector<Object> bound =
          *volumes.find("claim", Key(pod.ns(), claim.as_string()).text());
      if (std::ranges::any_of(bound, is_or_uses_it)) return true;
    }
  }
  return false;
}

}  // namespace keelson::proxy::authorization
