// What the differential test cannot show of volumes: time, flags, live reads, and the plugins for
// which keelson differs from the original.

#include <gtest/gtest.h>

#include "apps/controller_manager/descriptor.h"
#include "apps/controller_manager/explain.h"
#include "apps/controller_manager/tests/batch_objects.h"
#include "apps/controller_manager/volumes/attach_detach/controller.h"
#include "apps/controller_manager/volumes/attachable.h"
#include "apps/controller_manager/volumes/binder/controller.h"
#include "apps/controller_manager/volumes/expander/controller.h"
#include "apps/controller_manager/volumes/protection/controller.h"
#include "apps/controller_manager/volumes/resource_claim/controller.h"

namespace keelson::controller_manager::volumes {
namespace {

using endpoints::test::kDeleting;
using test::at;
using test::event_reasons;
using test::patched;
using test::summary_of;
using test::yaml;

constexpr std::string_view kDisk = "kubernetes.io/csi/disks^d1";
constexpr std::string_view kInUse = "{status: {volumesInUse: [kubernetes.io/csi/disks^d1]}}";
constexpr std::string_view kListed =
    "{status: {volumesAttached: [{name: kubernetes.io/csi/disks^d1}]}}";
constexpr std::string_view kDown = "{status: {conditions: [{type: Ready, status: Unknown}]}}";

// This volume and this claim are bound to each other.
Object volume(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, uid: v1},
     spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: disks, volumeHandle: d1},
            claimRef: {namespace: shop, name: data, uid: c1}},
     status: {phase: Bound}})")),
                 patch);
}

Object claim(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: v1, kind: PersistentVolumeClaim,
     metadata: {namespace: shop, name: data, uid: c1, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
     spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: disk},
     status: {phase: Bound, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}})")),
                 patch);
}

Object new_claim(std::string_view patch = "{}") {
  return patched(
      claim("{metadata: {name: new, uid: c2, annotations: null}, spec: {volumeName: null}}")
          .with({"status"}, yaml("{phase: Pending}")),
      patch);
}

Object user(std::string_view patch = "{}") {
  return patched(endpoints::test::pod(
                     0, "{spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}"),
                 patch);
}

Object host(std::string_view name, std::initializer_list<std::string_view> patches = {}) {
  Object node = endpoints::test::node(name).with_annotation(
      "volumes.kubernetes.io/controller-managed-attach-detach", "true");
  for (const std::string_view patch : patches) node = patched(node, patch);
  return node;
}

Object attachment(std::string_view node, std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment,
     metadata: {creationTimestamp: "2025-02-01T00:00:00Z"},
     spec: {attacher: disks, source: {persistentVolumeName: disk}}, status: {attached: true}})"))
                     .with({"metadata", "name"}, CsiVolume::of(kDisk)->attachment_name(node))
                     .with({"spec", "nodeName"}, node),
                 patch);
}

// For the first of the objects, as the controller's caches have it.
Plan plan_of(const Controller& controller, const std::vector<Object>& objects) {
  View view = View::of(objects, controller.caches);
  const Object cached = view.get(controller.resource, objects.front().key()).value();
  return std::get<ObjectReconciler>(controller.reconcile)(cached, view).value();
}

Plan claim_plan(const std::vector<Object>& objects, bool may_provision = true) {
  return plan_of(binder_controllers({.enable_dynamic_provisioning = may_provision}).front(),
                 objects);
}

Plan volume_plan(const std::vector<Object>& objects) {
  return plan_of(binder_controllers({}).back(), objects);
}

struct Circumstances {
  std::string_view time = "00:00:00";
  Value memory;
  VolumeSettings settings;
  std::optional<Failure> failure;
};

Plan disk_plan(std::vector<Object> objects, const Circumstances& given = {}) {
  objects.insert(objects.begin(), {volume(), claim()});
  View view = View::of(objects, attach_detach_controllers({}).front().caches, given.memory,
                       {.time = at(given.time), .last_failure = given.failure});
  return reconcile_attachments(Key("", kDisk), view, given.settings).value();
}

TEST(VolumeBinder, WritesTheVolumeFirstAndChecksTheClaim) {
  const Object free = volume("{spec: {claimRef: null}, status: {phase: Available}}");
  EXPECT_EQ(summary_of(claim_plan({new_claim(), free})),
            "read new, edit disk, status disk, edit new, status new");
  EXPECT_EQ(summary_of(claim_plan({new_claim(kDeleting), free})), "");
  // The volume has only lost its claimRef, and goes back to the claim that names it.
  EXPECT_EQ(summary_of(claim_plan({new_claim(), claim(), free})), "");
  EXPECT_EQ(summary_of(claim_plan({new_claim("{spec: {volumeName: disk}}"), claim(), free})), "");
  EXPECT_EQ(summary_of(claim_plan({claim(), free})), "read data, edit disk, status disk");
}

TEST(VolumeBinder, TakesTheFewestAccessModesAndThenTheSmallestOfMany) {
  const auto chosen = [](std::string_view most, std::string_view one) {
    const Object free = volume("{spec: {claimRef: null}, status: {phase: Available}}");
    const Object common = patched(free, most);
    std::vector<Object> objects = {new_claim(), patched(free, one)};
    for (int number = 0; number < 2000; ++number)
      objects.push_back(common.with({"metadata", "name"}, std::to_string(number)));
    return std::string(claim_plan(objects).writes().at(0).object.name());
  };
  constexpr std::string_view kLarger = "{spec: {capacity: {storage: 2Gi}}}";
  EXPECT_EQ(chosen("{spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}}", kLarger), "disk");
  EXPECT_EQ(chosen("{spec: {volumeMode: Block}}", kLarger), "disk");
  EXPECT_EQ(chosen(kLarger, "{spec: {capacity: {storage: 1025Mi}}}"), "disk");
  EXPECT_NE(chosen("{}", kLarger), "disk");
}

TEST(VolumeBinder, PausesBetweenSearchesThatKeepFailing) {
  const auto run = [](const std::vector<Object>& objects, Timestamp time, const Value& memory) {
    View view = View::of(objects, binder_controllers({}).front().caches, memory, {.time = time});
    return reconcile_claim(objects.front(), view, {}).value();
  };
  const Object waiting = new_claim("{metadata: {resourceVersion: '1'}}");
  const Object free = volume("{spec: {claimRef: null}, status: {phase: Available}}");
  Timestamp now = at("00:00:00");
  Value memory;
  for (const Duration pause : {50ms, 200ms, 800ms, 3200ms, 12800ms, 15000ms, 15000ms}) {
    const Plan searched = run({waiting}, now, memory);
    EXPECT_EQ(searched.requeue_delay(), std::nullopt);
    const Plan paused = run({waiting, free}, now, *searched.memory());
    EXPECT_EQ(summary_of(paused) + event_reasons(paused), "");
    EXPECT_EQ(paused.requeue_delay(), pause);
    memory = *paused.memory();
    now += pause;
    EXPECT_FALSE(run({waiting, free}, now, memory).writes().empty());
  }
  const Object reserved = volume("{spec: {claimRef: {name: new, uid: c2}}}");
  EXPECT_FALSE(run({waiting, reserved}, now - 1s, memory).writes().empty());
  const Object edited = new_claim("{metadata: {resourceVersion: '2'}}");
  EXPECT_FALSE(run({edited, free}, now - 1s, memory).writes().empty());
  now += 1min;
  EXPECT_EQ(run({waiting}, now, *run({waiting}, now, memory).memory()).requeue_delay(), 50ms);
}

TEST(VolumeBinder, FinishesABindingWhoseVolumeWasDeletedHalfway) {
  const Object half = patched(volume(kDeleting), "{spec: {claimRef: {name: new, uid: c2}}}");
  EXPECT_EQ(summary_of(claim_plan({new_claim(), half})), "read disk, edit new, status new");
  EXPECT_EQ(summary_of(claim_plan({new_claim(), patched(half, "{status: {phase: Pending}}")})), "");
}

TEST(VolumeBinder, NeverReleasesAVolumeThatItPickedForAClaimThatGotAnother) {
  const Object provisioned = volume("{spec: {persistentVolumeReclaimPolicy: Delete}}")
                                 .with_annotation("pv.kubernetes.io/provisioned-by", "disks");
  const Object elsewhere = claim("{spec: {volumeName: other}}");
  EXPECT_EQ(test::status_written(volume_plan({provisioned, elsewhere}))["phase"], "Released");
  const Object picked = provisioned.with_annotation("pv.kubernetes.io/bound-by-controller", "yes");
  EXPECT_EQ(test::status_written(volume_plan({picked, elsewhere}))["phase"], "Available");
}

TEST(VolumeBinder, NamesAnUnsupportedPluginOnTheClaim) {
  for (const auto& [source, named] : std::initializer_list<std::pair<const char*, const char*>>{
           {"nfs: {path: /p}, persistentVolumeReclaimPolicy: Recycle", "kubernetes.io/nfs"},
           {"hostPath: {path: /tmp/p}, persistentVolumeReclaimPolicy: Delete", "io/host-path"},
           {"flexVolume: {driver: example/lvm}", "example/lvm"},
           {"rbd: {image: i}", "kubernetes.io/rbd"},
           {"awsElasticBlockStore: {volumeID: 'aws://'}", "kubernetes.io/aws-ebs"},
           {"azureDisk: {kind: Shared}", "kubernetes.io/azure-disk"}}) {
    const Plan plan =
        claim_plan({claim(), volume(fmt::format("{{spec: {{csi: null, {}}}}}", source))});
    ASSERT_EQ(event_reasons(plan), "UnsupportedVolumePlugin") << source;
    EXPECT_TRUE(plan.events()[0].message.contains(named)) << plan.events()[0].message;
  }
  EXPECT_TRUE(claim_plan({claim(), volume("{spec: {csi: null, local: {path: /p}}}")}).empty());

  const std::vector<Object> asking = {new_claim("{spec: {storageClassName: host}}"), Object(yaml(R"(
    {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: host},
     provisioner: kubernetes.io/host-path})"))};
  const Plan refused = claim_plan(asking);
  ASSERT_EQ(summary_of(refused) + event_reasons(refused), "ProvisioningFailed");
  EXPECT_TRUE(refused.events()[0].message.contains("kubernetes.io/host-path"));
  EXPECT_TRUE(claim_plan(asking, false).empty());

  const Object flex = volume("{spec: {csi: null, flexVolume: {driver: example/lvm}}}");
  const Object growing = claim("{spec: {resources: {requests: {storage: 2Gi}}}}");
  EXPECT_EQ(event_reasons(plan_of(expander_controller(), {growing, flex})), "VolumeResizeFailed");
  const Object inline_flex =
      user("{spec: {volumes: [{name: v, flexVolume: {driver: example/lvm}}]}}");
  EXPECT_EQ(event_reasons(plan_of(attach_detach_controllers({}).back(), {inline_flex})),
            "UnsupportedVolumePlugin");
}

TEST(VolumeBinder, FailsAVolumeThatItCannotRecycleAndKeepsItsData) {
  const Plan plan = volume_plan({volume(R"({status: {phase: Released},
      spec: {csi: null, nfs: {path: /p}, persistentVolumeReclaimPolicy: Recycle}})")});
  EXPECT_EQ(summary_of(plan), "read data, status disk");
  EXPECT_EQ(test::status_written(plan)["phase"], "Failed");
  EXPECT_EQ(event_reasons(plan), "VolumeFailedRecycle");
}

TEST(VolumeAttachments, AreForcedOnlyFromANodeThatIsDownOnceTheTimeoutHasPassed) {
  const std::vector<Object> down = {host("a", {kListed, kInUse, kDown}), attachment("a")};
  const Plan first = disk_plan(down);
  EXPECT_EQ(first.requeue_delay(), 6min);
  const Value& memory = *first.memory();
  EXPECT_EQ(summary_of(disk_plan(down, {"00:05:59", memory})), "");
  EXPECT_EQ(summary_of(disk_plan(down, {"00:06:00", memory})), "status a");
  EXPECT_EQ(summary_of(disk_plan(down, {"09:00:00", memory, {.disable_force_detach = true}})), "");
  EXPECT_EQ(
      summary_of(disk_plan({host("a", {kListed, kInUse}), attachment("a")}, {"09:00:00", memory})),
      "");
  EXPECT_EQ(summary_of(disk_plan({down[0], down[1], user()}, {"09:00:00", memory})), "");

  const std::string deletion = fmt::format("read a, delete {}", down[1].name());
  EXPECT_EQ(summary_of(disk_plan({attachment("a")})), "");
  EXPECT_EQ(summary_of(disk_plan({attachment("a")}, {"00:06:00", memory})), deletion);
  EXPECT_EQ(event_reasons(disk_plan(down, {"00:06:00", memory})), "ForcedDetach");
}

TEST(VolumeAttachments, AreNotForcedWhenANodeThatStillUsesThemBrieflyFails) {
  const Plan up = disk_plan({host("a", {kListed, kInUse}), attachment("a")});
  const Plan down =
      disk_plan({host("a", {kListed, kInUse, kDown}), attachment("a")}, {"09:00:00", *up.memory()});
  EXPECT_EQ(summary_of(down), "");
  EXPECT_EQ(down.requeue_delay(), 6min);
}

TEST(VolumeAttachments, LeaveADeletedNodeAtOnceOnlyIfItCannotHaveMountedThem) {
  const auto after = [](const std::vector<Object>& last_seen) {
    return summary_of(disk_plan({attachment("a")}, {.memory = *disk_plan(last_seen).memory()}));
  };
  const std::string deletion = fmt::format("read a, delete {}", attachment("a").name());
  EXPECT_EQ(after({host("a", {kListed}), attachment("a")}), deletion);
  EXPECT_EQ(after({host("a"), attachment("a", "{status: null}"), user()}), deletion);
  EXPECT_EQ(after({host("a", {kListed}), attachment("a"), user()}), "");
  EXPECT_EQ(after({host("a"), attachment("a"), user()}), "");
}

TEST(VolumeAttachments, StayForATerminatingPodUntilItsContainersHaveStopped) {
  const auto summary = [](std::string_view status) {
    const Object pod = patched(user(kDeleting), fmt::format("{{status: {}}}", status));
    return summary_of(disk_plan({host("a", {kListed}), attachment("a"), pod}));
  };
  EXPECT_EQ(summary("{containerStatuses: [{state: {running: {startedAt: then}}}]}"), "");
  EXPECT_EQ(summary("{initContainerStatuses: [{state: {running: {startedAt: then}}}]}"), "");
  EXPECT_EQ(summary("{containerStatuses: [{state: {terminated: {exitCode: 0}}}]}"), "status a");
}

TEST(VolumeAttachments, AreUnlistedWhenLostUnlessThatIsTurnedOff) {
  const std::vector<Object> lost = {host("a", {kListed, kInUse}), user()};
  EXPECT_EQ(summary_of(disk_plan(lost)), fmt::format("read {}, status a", attachment("a").name()));
  VolumeSettings settings{.reconcile_sync_period = 500ms};
  ASSERT_TRUE(settings.complete());
  EXPECT_TRUE(disk_plan(lost, {.settings = settings}).empty());
  EXPECT_FALSE(VolumeSettings{.force_detach_timeout = 0s}.complete());
}

TEST(VolumeAttachments, OfAnotherNameAreLeftAloneAndStillOccupyTheirNode) {
  const Plan plan =
      disk_plan({host("a"), host("b"), user(), attachment("b", "{metadata: {name: own}}")});
  EXPECT_EQ(summary_of(plan) + event_reasons(plan), "FailedAttachVolume");
}

TEST(VolumeAttachments, TellWhatTheyWaitFor) {
  const std::vector<Object> slow = {host("a"), user(), attachment("a", "{status: null}")};
  EXPECT_EQ(event_reasons(disk_plan(slow, {"00:01:59"})), "");
  const Plan overdue = disk_plan(slow, {"00:02:00"});
  EXPECT_EQ(event_reasons(overdue), "FailedAttachVolume");
  Explanation explanation(resources::pods(), user().key());
  explanation.hear("attachdetach", {}, Key("", kDisk), overdue);
  EXPECT_EQ(explanation.text(),
            "attachdetach, for kubernetes.io/csi/disks^d1:\n  waits for the driver disks to attach "
            "to Node a the PersistentVolume disk for Pod shop/p0\n");
}

TEST(VolumeAttachments, TellOfSuccessOnceEvenIfTheRunThatListedThemFailed) {
  const Plan asked = disk_plan({host("a"), user()});
  const std::vector<Object> listed = {host("a", {kListed}), user(), attachment("a")};
  const Plan told = disk_plan(listed, {.memory = *asked.memory()});
  EXPECT_EQ(event_reasons(told), "SuccessfulAttachVolume");
  EXPECT_EQ(event_reasons(disk_plan(listed, {.memory = *told.memory()})), "");
  EXPECT_EQ(event_reasons(disk_plan(listed)), "");
}

TEST(VolumeAttachments, TakeTurnsAfterAConflictOnABusyNode) {
  std::vector<Value> others;
  for (int number = 0; number < 1000; ++number) others.emplace_back(std::to_string(number));
  const std::vector<Object> busy = {
      host("a").with({"status", "volumesInUse"}, Value::array(others)), user(), attachment("a")};
  const Failure conflict{Error("modified", "Conflict", 409), Write::Verb::update};
  const Plan waiting = disk_plan(busy, {.failure = conflict});
  EXPECT_EQ(summary_of(waiting) + event_reasons(waiting), "");
  EXPECT_TRUE(disk_plan(busy, {.memory = *waiting.memory()}).writes().empty());
  EXPECT_EQ(disk_plan(busy, {"00:01:00", *waiting.memory()}).writes().size(), 1U);
}

TEST(VolumeCaches, KeepLittleOfAnOrdinaryPod) {
  const Object pod(yaml(R"(
    {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {a: b}, annotations: {c: d}},
     spec: {nodeName: a, containers: [{name: main, image: main}],
            volumes: [{name: kube-api-access-abcde, projected: {}}, {name: c, configMap: {name: c}}]},
     status: {phase: Running, conditions: [{type: Ready, status: "True"}],
              containerStatuses: [{name: main, state: {running: {startedAt: then}}}]}})"));
  CacheOptions all{.query = {.resource = resources::pods()}, .fields = {"metadata.name"}};
  for (const Descriptor& descriptor : volume_descriptors()) {
    const std::vector<Controller> controllers = descriptor.make({}).value();
    for (const Controller& controller : controllers) {
      for (const CacheOptions& cache : controller.caches) {
        if (cache.query.resource == resources::pods()) all = all.merged(cache).value();
      }
    }
  }
  EXPECT_EQ(all.project(pod).value(), yaml(R"(
    {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: a},
     status: {phase: Running, containerStatuses: [{}]}})"));
}

TEST(ClaimProtection, IsNotHeldByTheEphemeralClaimsOwnPodOnceThatIsShutDown) {
  const Object pod = user("{spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {}}}]}}");
  const Object own = patched(claim(kDeleting),
                             "{metadata: {name: p0-v, finalizers: [kubernetes.io/pvc-protection]}}")
                         .controlled_by(pod);
  EXPECT_EQ(plan_of(claim_protection_controller(), {own, pod}).waits(),
            std::vector<std::string>{"Pod shop/p0 to be deleted"});
  const Object down =
      patched(patched(pod, kDeleting), "{metadata: {deletionGracePeriodSeconds: 0}}");
  EXPECT_EQ(summary_of(plan_of(claim_protection_controller(), {own, down})), "read , edit p0-v");
}

TEST(ResourceClaims, AreNotMadeAgainOnTheCachesWord) {
  const Object pod = user(R"({spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: t}]},
      status: {resourceClaimStatuses: [{name: gpu, resourceClaimName: made}]}})");
  const Object from = Object(yaml(R"({apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate,
      metadata: {namespace: shop, name: t}, spec: {spec: {future: field}}})"));
  const Plan plan = plan_of(resource_claim_controllers().front(), {pod, from});
  ASSERT_EQ(summary_of(plan), "read made, create p0-gpu-");
  EXPECT_EQ(plan.writes()[0].object["spec"]["future"], "field");
  const Object finished = patched(pod, "{status: {phase: Failed}}");
  EXPECT_TRUE(plan_of(resource_claim_controllers().front(), {finished, from}).empty());
}

}  // namespace
}  // namespace keelson::controller_manager::volumes
