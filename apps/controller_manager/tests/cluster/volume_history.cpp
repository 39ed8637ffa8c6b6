// The histories of binding, attaching, expansion, protection and resource claims. Each starts the
// names of its cluster-scoped objects with its namespace, which "$" stands for in its YAML.

#include <gtest/gtest.h>

#include <algorithm>
#include <regex>

#include "keelson/base/text.h"
#include "keelson/types/resource_v1.h"
#include "keelson/types/storage_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/batch_history.h"

namespace keelson::controller_manager::test::volumes {
namespace {

using types::core_v1::PersistentVolume;
using types::core_v1::PersistentVolumeClaim;
using types::resource_v1::ResourceClaim;
using types::resource_v1::ResourceClaimTemplate;
using types::storage_v1::CSIDriver;
using types::storage_v1::StorageClass;
using types::storage_v1::VolumeAttachment;
using types::storage_v1::VolumeAttributesClass;

constexpr int kVolumeRounds = 6;

class StorageHistory : public History {
 public:
  using History::History;
  // These would change what other histories' claims and DaemonSets get.
  ~StorageHistory() override {
    for (const char* kind : {"StorageClass", "Node", "CSIDriver"}) {
      for (const Object& each : own(kind)) cluster().remove(each);
    }
  }

  std::vector<std::string> controllers() const override {
    return {"persistentvolume-binder",
            "attachdetach",
            "persistentvolume-expander",
            "ephemeral-volume",
            "pv-protection",
            "pvc-protection",
            "volumeattributesclass-protection-controller",
            "resource-claim-controller"};
  }
  // The original finds a new volume or class for a waiting claim only this often.
  std::vector<std::string> flags() const override {
    return {"--pvclaimbinder-sync-period=1s", "--enable-hostpath-provisioner=true",
            "--flex-volume-plugin-dir=" + cluster().plane().folder().path()};
  }
  std::vector<Resource> resources() const override {
    return {PersistentVolume::resource(), PersistentVolumeClaim::resource(),
            StorageClass::resource(),     VolumeAttachment::resource(),
            CSIDriver::resource(),        VolumeAttributesClass::resource(),
            ResourceClaim::resource(),    ResourceClaimTemplate::resource()};
  }

 protected:
  std::string expanded(std::string_view text) const {
    return std::regex_replace(std::string(text), std::regex("\\$"), ns());
  }
  Object made(const Resource& resource, std::string_view name,
              std::string_view patch = "{}") const {
    return patched(Object::make(resource, ns(), expanded(name)), expanded(patch));
  }
  void create(const Resource& resource, std::string_view name, std::string_view base,
              std::string_view patch = "{}") {
    EXPECT_TRUE(cluster().create(patched(made(resource, name, base), expanded(patch)))) << name;
  }
  void edit(const Resource& resource, std::string_view name, std::string_view patch,
            std::string_view subresource = {}) {
    EXPECT_TRUE(cluster().patch(made(resource, name), yaml(expanded(patch)), subresource)) << name;
  }
  void remove(const Resource& resource, std::string_view name) {
    EXPECT_TRUE(cluster().remove(made(resource, name))) << name;
  }
  Object stored(const Resource& resource, std::string_view name) const {
    const Object wanted = made(resource, name);
    return cluster().objects().find(resource.kind, wanted.ns(), wanted.name()).value_or(wanted);
  }

  // Without a source in `spec`, it is a CSI volume.
  void volume(std::string_view name, std::string_view spec, std::string_view metadata = "{}") {
    static const std::regex kSource(
        "nfs|hostPath|local:|iscsi|fc:|Disk|Store|cinder|azureFile|Volume:|csi");
    Object object = made(PersistentVolume::resource(), fmt::format("$-{}", name), R"(
        {metadata: {labels: {history: $}},
         spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, storageClassName: $}})");
    if (!std::regex_search(spec.begin(), spec.end(), kSource))
      object = object.with({"spec", "csi"}, Value::map({{"driver", ns()}, {"volumeHandle", name}}));
    EXPECT_TRUE(cluster().create(
        patched(object, expanded(fmt::format("{{spec: {}, metadata: {}}}", spec, metadata)))));
  }
  void claim(std::string_view name, std::string_view spec, std::string_view metadata = "{}") {
    create(PersistentVolumeClaim::resource(), name, R"(
        {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: $}})",
           fmt::format("{{spec: {}, metadata: {}}}", spec, metadata));
  }
  void pod(std::string_view name, std::string_view spec) {
    create(resources::pods(), name, "{spec: {containers: [{name: main, image: main}]}}",
           fmt::format("{{spec: {}}}", spec));
  }

  std::vector<Object> own(std::string_view kind) const {
    std::vector<Object> objects = cluster().objects().all(kind);
    std::erase_if(objects, [&](const Object& each) {
      const std::string_view mark =
          kind == "VolumeAttachment" ? each["spec"]["nodeName"].as_string() : each.name();
      return each.ns() != ns() && !mark.starts_with(ns() + "-");
    });
    return objects;
  }

  // All that a controller may write of each object, without what the server makes up.
  void add_objects(Facts& facts, std::initializer_list<std::string_view> kinds) const {
    static const std::regex kMadeUp(R"x("(uid|resourceVersion)":"[^"]*")x");
    for (const std::string_view kind : kinds) {
      for (const Object& each : own(kind)) {
        // The message of a volume that has failed names the plugin only under keelson.
        const Value content = each.value().without({"status", "message"});
        facts.insert(std::regex_replace(
            to_json(without_times(content.without({"metadata", "managedFields"}))), kMadeUp, "$1"));
      }
    }
  }
  void add_warnings(Facts& facts, std::initializer_list<std::string_view> reasons) const {
    for (const Object& event : all("Event")) {
      if (std::ranges::count(reasons, event["reason"].as_string()) == 0) continue;
      facts.insert(
          to_json(Value::array({event["type"], event["source"]["component"], event["reason"],
                                event["involvedObject"]["name"], event["message"]})));
    }
  }
};

class Binding final : public StorageHistory {
 public:
  using StorageHistory::StorageHistory;

  void play(int round) override {
    // The harness looks only for writes to namespaced objects.
    if (round > 0 && round % 2 == 0 && cluster().program() == Program::original)
      EXPECT_EQ(cluster().dry_run(controllers(), flags()), "");
    if (round == 0) offer_volumes();
    if (round == 1) make_claims();
    if (round == 2) provision();
    if (round == 3) delete_and_expand();
    if (round == 4) reuse();
    if (round == 5) remove(VolumeAttributesClass::resource(), "$-silver");
  }

  Facts facts() const override {
    Facts facts;
    add_objects(facts, {"PersistentVolume", "PersistentVolumeClaim", "VolumeAttributesClass"});
    add_events(facts);
    add_warnings(facts, {"FailedBinding", "VolumeMismatch", "ClaimLost", "ClaimMisbound"});
    return facts;
  }

 private:
  void offer_volumes() {
    create(StorageClass::resource(), "$-late",
           "{provisioner: example.com/disks, volumeBindingMode: WaitForFirstConsumer}");
    create(StorageClass::resource(), "$-ebs",
           "{provisioner: kubernetes.io/aws-ebs, allowVolumeExpansion: true}");
    create(StorageClass::resource(), "$-csi", "{provisioner: disks, allowVolumeExpansion: true}");
    for (const char* name : {"$-gold", "$-silver"})
      create(VolumeAttributesClass::resource(), name, "{driverName: disks, parameters: {a: b}}");
    for (const int size : {2, 4, 6})
      volume(fmt::format("size{}", size), fmt::format("{{capacity: {{storage: {}Gi}}}}", size));
    volume("modes", "{accessModes: [ReadWriteOnce, ReadWriteMany], nfs: {server: s, path: /p}}");
    volume("block", "{volumeMode: Block}");
    volume("gold", "{volumeAttributesClassName: $-gold}");
    volume("reserved", "{claimRef: {namespace: $, name: reserved}, storageClassName: other}");
    volume("passed-over", "{claimRef: {namespace: $, name: named}}");
    volume("wrong-mode", "{claimRef: {namespace: $, name: wrong-mode}, volumeMode: Block}");
    volume("named",
           "{storageClassName: $-named, hostPath: {path: /srv/data}, "
           "persistentVolumeReclaimPolicy: Delete}");
    volume("small", "{storageClassName: $-named}");
    volume("restored", "{storageClassName: $-restored, capacity: {storage: 3Gi}}",
           "{annotations: {volume.alpha.kubernetes.io/pre-resize-capacity: 2048Mi}}");
    volume("beta", "{storageClassName: null}",
           "{annotations: {volume.beta.kubernetes.io/storage-class: $-beta}}");
    volume("in-tree", "{storageClassName: none, persistentVolumeReclaimPolicy: Delete}",
           "{annotations: {pv.kubernetes.io/provisioned-by: kubernetes.io/rbd, "
           "pv.kubernetes.io/migrated-to: old}, "
           "finalizers: [external-provisioner.volume.kubernetes.io/finalizer]}");
  }

  void make_claims() {
    claim("sized", fmt::format("{{resources: {{requests: {{storage: {}Mi}}}}}}", 1 + below(6000)));
    claim("shared", "{accessModes: [ReadWriteMany]}");
    claim("block", "{volumeMode: Block}");
    claim("gold", "{volumeAttributesClassName: $-gold}");
    claim("reserved", "{}");
    claim("wrong-mode", "{storageClassName: ''}");
    claim("named", "{volumeName: $-named, storageClassName: $-named}");
    claim("greedy", "{volumeName: $-small, resources: {requests: {storage: 1Ti}}}");
    claim("other-class", "{volumeName: $-small}");
    claim("second", "{volumeName: $-reserved}");
    claim("early", "{volumeName: $-later}");
    claim("restored", "{storageClassName: $-restored}");
    claim("beta", "{storageClassName: $-beta, selector: {matchLabels: {history: $}}}");
    claim("classless", "{storageClassName: null, selector: {matchLabels: {no: such}}}");
    claim("late", "{storageClassName: $-late}");
    claim("ebs", "{storageClassName: $-ebs}");
    claim("csi", "{storageClassName: $-csi}");
  }

  void provisioned(std::string_view name, std::string_view for_claim, std::string_view source,
                   std::string_view metadata) {
    volume(name,
           fmt::format("{{claimRef: {{namespace: $, name: {}, uid: '{}'}}, storageClassName: $-{}, "
                       "persistentVolumeReclaimPolicy: Delete, {}}}",
                       for_claim, stored(PersistentVolumeClaim::resource(), for_claim).uid(),
                       for_claim, source),
           metadata);
  }

  void provision() {
    constexpr std::string_view kByDisks = "{annotations: {pv.kubernetes.io/provisioned-by: disks}}";
    provisioned("ebs", "ebs", "awsElasticBlockStore: {volumeID: vol-1}",
                "{annotations: {pv.kubernetes.io/provisioned-by: kubernetes.io/aws-ebs}, "
                "finalizers: [kubernetes.io/pv-controller]}");
    provisioned("csi", "csi", "csi: {driver: disks, volumeHandle: one}", kByDisks);
    provisioned("surplus", "block", "csi: {driver: disks, volumeHandle: two}", kByDisks);
    volume("later", "{}");
    pod("consumer",
        "{containers: [{name: main, image: unschedulable}], "
        "volumes: [{name: v, persistentVolumeClaim: {claimName: late}}]}");
    pod("holder",
        "{volumes: [{name: v, persistentVolumeClaim: {claimName: shared}}, "
        "{name: own, ephemeral: {volumeClaimTemplate: {metadata: {labels: {a: b}}, spec: "
        "{accessModes: [ReadWriteOnce], storageClassName: $-csi, "
        "resources: {requests: {storage: 1Gi}}}}}}]}");
    pod("wrong",
        "{volumes: [{name: mode, ephemeral: {volumeClaimTemplate: {spec: "
        "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]}");
  }

  void delete_and_expand() {
    edit(StorageClass::resource(), "$-csi",
         "{metadata: {annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}");
    edit(PersistentVolumeClaim::resource(), "late",
         "{metadata: {annotations: {volume.kubernetes.io/selected-node: worker}}}");
    for (const char* name : {"ebs", "csi"})
      edit(PersistentVolumeClaim::resource(), name,
           "{spec: {resources: {requests: {storage: 2Gi}}}}");
    for (const char* name : {"shared", "named", "reserved"})
      remove(PersistentVolumeClaim::resource(), name);
    for (const char* name : {"$-gold", "$-size6", "$-beta"})
      remove(PersistentVolume::resource(), name);
    remove(VolumeAttributesClass::resource(), "$-gold");
    edit(PersistentVolume::resource(), "$-block", "{spec: {claimRef: null}}");
  }

  void reuse() {
    claim("reserved", "{storageClassName: other}");
    remove(resources::pods(), "holder");
    for (const char* name : {"gold", "ebs"}) remove(PersistentVolumeClaim::resource(), name);
    edit(PersistentVolume::resource(), "$-beta", "{metadata: {finalizers: null}}");
    edit(PersistentVolume::resource(), "$-restored", "{spec: {claimRef: {uid: another}}}");
  }
};

// The test plays the CSI driver and the kubelets' reports, a round at a time.
class Attaching final : public StorageHistory {
 public:
  using StorageHistory::StorageHistory;

  void play(int round) override {
    if (round == 0) begin();
    if (round == 1) start_pods();
    if (round == 2) attach_all();
    if (round == 3) move_pods();
    if (round == 4) unmount();
    if (round == 5) attach_all();
  }

  Facts facts() const override {
    Facts facts;
    add_objects(facts, {"VolumeAttachment"});
    for (const Object& node : own("Node")) {
      for (const Value& volume : node["status"]["volumesAttached"].items())
        facts.insert(fmt::format("{} lists {}", node.name(), to_json(volume)));
    }
    add_events(facts);
    add_warnings(facts, {"FailedAttachVolume"});
    // Whether the original sees the old Pod before it warns is a matter of timing.
    std::erase_if(facts, [](const std::string& fact) { return fact.contains("exclusively"); });
    return facts;
  }

 private:
  // Each is the source of a PersistentVolume, and with other disks that of a Pod's own volume.
  std::vector<std::string> sources(std::string_view disk) const {
    std::vector<std::string> all;
    for (const char* source :
         {"awsElasticBlockStore: {volumeID: 'aws://us-east-1a/vol-@', partition: 2, fsType: xfs}",
          "gcePersistentDisk: {pdName: @, readOnly: true}", "cinder: {volumeID: @}",
          "azureDisk: {diskName: d, diskURI: /subscriptions/s/disks/@, kind: Managed}",
          "azureFile: {secretName: azure-storage-account-acc-secret, shareName: @}",
          "vsphereVolume: {volumePath: '[store] @.vmdk'}",
          "iscsi: {targetPortal: '10.0.0.1:3260', iqn: 'iqn.2001-04.com.example:@', lun: 1}",
          "fc: {targetWWNs: [@, b], lun: 2}", "fc: {wwids: [@]}", "nfs: {server: s, path: /@}"}) {
      all.push_back(std::regex_replace(source, std::regex("@"), fmt::format("{}-{}", ns(), disk)));
    }
    return all;
  }

  void bound(const std::string& name, std::string_view spec, std::string_view metadata = "{}") {
    volume(name, fmt::format("{{claimRef: {{namespace: $, name: {}}}, {}}}", name, spec), metadata);
    claim(name, fmt::format("{{volumeName: $-{}}}", name));
  }
  void user(std::string_view name, std::string_view node, const std::vector<std::string>& claims) {
    std::vector<std::string> volumes;
    for (const std::string& each : claims)
      volumes.push_back(
          fmt::format("{{name: {0}, persistentVolumeClaim: {{claimName: {0}}}}}", each));
    pod(name, fmt::format("{{nodeName: $-{}, volumes: [{}]}}", node, join(volumes, ", ")));
  }

  void begin() {
    for (const char* name : {"$-a", "$-b", "$-c"}) {
      create(resources::nodes(), name, R"(
          {metadata: {annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}},
           status: {conditions: [{type: Ready, status: "True"}]}})");
    }
    create(resources::nodes(), "$-unmanaged", "{}");
    create(CSIDriver::resource(), "$-simple", "{spec: {attachRequired: false}}");
    for (const char* name : {"once", "failing", "stranded", "ignored"})
      bound(name, "volumeMode: Filesystem");
    bound("many", "accessModes: [ReadWriteOnce, ReadWriteMany]");
    bound("simple", "csi: {driver: $-simple, volumeHandle: h}");
    const char* zones = one_of({"us-west1-a__us-west1-b", "us-west1-a"});
    for (const std::string& source : sources("pv")) {
      legacy_.push_back(fmt::format("legacy{}", legacy_.size()));
      bound(legacy_.back(), source,
            fmt::format("{{labels: {{topology.kubernetes.io/zone: {}}}}}", zones));
    }
  }

  void start_pods() {
    user("first", "a", {"once", "many", "simple"});
    user("sharer", "b", {"many", "failing"});
    user("legacy", "a", legacy_);
    user("stranded", "c", {"stranded"});
    user("ignored", "unmanaged", {"ignored"});
    std::vector<std::string> volumes;
    for (const std::string& source : sources("inline"))
      volumes.push_back(fmt::format("{{name: v{}, {}}}", volumes.size(), source));
    pod("inline", fmt::format("{{nodeName: $-b, volumes: [{}]}}", join(volumes, ", ")));
  }

  void attach_all() {
    for (const Object& each : own("VolumeAttachment")) {
      const bool fails = each["spec"]["source"]["persistentVolumeName"] == expanded("$-failing");
      cluster().patch(each,
                      yaml(fails ? "{status: {attachError: {message: no such disk}}}"
                                 : "{status: {attached: true}}"),
                      "status");
    }
    edit(resources::nodes(), "$-c", "{status: {volumesInUse: ['kubernetes.io/csi/$^stranded']}}",
         "status");
    if (std::exchange(has_mounted_, true)) return;
    edit(resources::nodes(), "$-a", "{status: {volumesInUse: ['kubernetes.io/csi/$^once']}}",
         "status");
    user("second", "b", {"once"});
  }

  void move_pods() {
    for (const char* name : {"first", "stranded", "inline"}) remove(resources::pods(), name);
    edit(resources::pods(), "legacy", "{status: {phase: Succeeded}}", "status");
  }

  void unmount() {
    edit(resources::nodes(), "$-a", "{status: {volumesInUse: null}}", "status");
    edit(resources::nodes(), "$-c",
         "{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}");
  }

  std::vector<std::string> legacy_;
  bool has_mounted_ = false;
};

// The test plays the scheduler.
class Devices final : public StorageHistory {
 public:
  using StorageHistory::StorageHistory;

  void play(int round) override {
    if (round == 0) begin();
    if (round == 1) {
      create(ResourceClaimTemplate::resource(), "late", "{spec: {spec: {}}}");
      for (const Object& each : all("ResourceClaim")) allocate(each);
    }
    if (round == 2) {
      remove(resources::pods(), "one");
      remove(ResourceClaim::resource(), "shared");
    }
    if (round == 3) edit(resources::pods(), "own", "{status: {phase: Succeeded}}", "status");
    if (round == 4) remove(resources::pods(), "two");
    if (round == 5) remove(ResourceClaim::resource(), "idle");
  }

  Facts facts() const override {
    Facts facts;
    for (const Object& claim : all("ResourceClaim")) {
      const Value& metadata = claim.metadata();
      const std::string name(
          metadata[metadata.contains("generateName") ? "generateName" : "name"].as_string());
      facts.insert(
          to_json(Value::array({name, claim.labels(), claim.annotations(), metadata["finalizers"],
                                metadata["ownerReferences"][0].without("uid"), claim["spec"],
                                claim["status"].without("reservedFor")})));
      for (const Value& consumer : claim["status"]["reservedFor"].items())
        facts.insert(name + to_json(consumer.without("uid")));
    }
    for (const Object& each : all("Pod")) {
      for (const Value& status : each["status"]["resourceClaimStatuses"].items()) {
        facts.insert(
            fmt::format("{} {} {}", each.name(), status["name"].as_string(),
                        cluster()
                            .objects()
                            .find("ResourceClaim", ns(), status["resourceClaimName"].as_string())
                            .has_value()));
      }
    }
    add_warnings(facts, {"FailedResourceClaimCreation"});
    return facts;
  }

 private:
  void begin() {
    constexpr std::string_view kRequest =
        "{devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}";
    create(
        ResourceClaimTemplate::resource(), "gpu",
        fmt::format("{{spec: {{metadata: {{labels: {{a: b}}, annotations: {{c: d}}}}, spec: {}}}}}",
                    kRequest));
    for (const char* name : {"shared", "idle"})
      create(ResourceClaim::resource(), name, fmt::format("{{spec: {}}}", kRequest));
    for (const char* name : {"one", "two"})
      pod(name, "{resourceClaims: [{name: gpu, resourceClaimName: shared}]}");
    pod("own", "{resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]}");
    pod(std::string(50 + below(40), 'x'),
        "{resourceClaims: [{name: first, resourceClaimTemplateName: gpu}]}");
    pod("early", "{resourceClaims: [{name: gpu, resourceClaimTemplateName: late}]}");
  }

  void allocate(const Object& claim) {
    cluster().patch(claim,
                    yaml("{metadata: {finalizers: [resource.kubernetes.io/delete-protection]}}"));
    cluster().patch(claim, yaml(R"({status: {allocation: {devices: {results: [
        {request: r, driver: gpu.example.com, pool: p, device: d}]}}}})"),
                    "status");
  }
};

TEST(Differential, VolumesAndDevices) {
  expect_agreement({make_history<Binding>, make_history<Attaching>, make_history<Devices>},
                   kVolumeRounds);
}

}  // namespace
}  // namespace keelson::controller_manager::test::volumes
