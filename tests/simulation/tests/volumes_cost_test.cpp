// What the controllers for volumes ask of the server and of themselves, for each volume of many.

#include "apps/controller_manager/controllers.h"
#include "tests/simulation/tests/runtime_fixture.h"
#include "tests/simulation/volumes_cluster.h"

namespace keelson::simulation::volumes {
namespace {

class ManyVolumes : public SimulatedRuntime {
 protected:
  static constexpr std::size_t kVolumes = 400;
  static constexpr std::size_t kNodes = kVolumes / 20;

  // 0 is no limit.
  void start_with_qps(double qps) {
    controller_manager::Settings settings{
        .controllers = {"persistentvolume-binder", "attachdetach", "pvc-protection"}};
    settings.kube_api_qps = qps;
    settings.kube_api_burst = 30;
    EXPECT_TRUE(runtime_->set_controllers("volumes",
                                          controller_manager::make_controllers(settings).value()));
    runtime_->start();
    pass(1s);
  }

  void add_claims() {
    const Object claim = with_finalizer(named(PersistentVolumeClaim::resource(), ""),
                                        "kubernetes.io/pvc-protection", true)
                             .with({"spec"}, yaml("{accessModes: [ReadWriteOnce], "
                                                  "resources: {requests: {storage: 2Gi}}}"));
    for (std::size_t number = 0; number < kVolumes; ++number)
      create(claim.with({"metadata", "name"}, std::to_string(number)));
  }
  void add_volumes(Duration apart) {
    for (std::size_t number = 0; number < kVolumes; ++number) {
      create(csi_volume(std::to_string(number))
                 .with({"spec", "accessModes"}, Value::array({"ReadWriteOnce"})));
      pass(apart);
    }
  }
  void add_pods() {
    for (std::size_t number = 0; number < kVolumes; ++number) {
      const std::string node = fmt::format("n{}", number % kNodes);
      if (number < kNodes) {
        create(
            Object::make(resources::nodes(), "", node)
                .with_annotation("volumes.kubernetes.io/controller-managed-attach-detach", "true"));
      }
      const std::string name = std::to_string(number);
      const Value source = Value().with({"persistentVolumeClaim", "claimName"}, name);
      create(named(resources::pods(), name)
                 .with({"spec"},
                       Value::map({{"nodeName", node}, {"volumes", Value::array({source})}})));
    }
  }
  void attach_all() {
    add_volumes(0s);
    pass(1min);
    add_claims();
    pass(10min);
    add_pods();
    pass(10min);
    const Objects attachments = store_.all(VolumeAttachment::resource());
    ASSERT_EQ(attachments.size(), kVolumes);
    for (const auto& [key, attachment] : attachments)
      ASSERT_TRUE(store_.update(Actor::user, attachment.with({"status", "attached"}, true), true));
    pass(10min);
    for (const auto& [key, node] : store_.all(resources::nodes()))
      EXPECT_EQ(listed_by(node).size(), kVolumes / kNodes);
  }
  std::size_t volumes_in(std::string_view phase) {
    std::size_t found = 0;
    for (const auto& [key, volume] : store_.all(PersistentVolume::resource()))
      found += phase_of(volume) == phase ? 1 : 0;
    return found;
  }
  // Those that name no object, and do not ask for a further page.
  std::size_t lists_of(std::string_view plural) const {
    return std::ranges::count_if(server_->requests("GET", plural), [&](const auto& call) {
      return !call.request.target.contains(fmt::format("{}/", plural)) &&
             call.parameter("continue").empty();
    });
  }
};

TEST_F(ManyVolumes, ThatComeOneByOneDoNotEachRunAllTheWaitingClaims) {
  start_with_qps(0);
  add_claims();
  const double runs = runs_after("persistentvolume-binder", [&] {
    add_volumes(100ms);
    pass(1min);
  });
  EXPECT_EQ(volumes_in("Bound"), kVolumes);
  EXPECT_LT(runs, 30 * kVolumes);
  EXPECT_LT(server_->received.size(), 12 * kVolumes);
}

TEST_F(ManyVolumes, OfOneNodeTakeTurnsToBeListed) {
  // Under the default limit, a write waits long enough for another to change its Node.
  start_with_qps(20);
  attach_all();
  EXPECT_LT(count("PATCH", "/nodes/"), 2 * kVolumes);
}

TEST_F(ManyVolumes, ShareTheListsThatGuardAttachingAndUnprotecting) {
  start_with_qps(0);
  attach_all();
  EXPECT_LT(lists_of("volumeattachments"), kVolumes / 25);

  for (const Resource& resource : {resources::pods(), PersistentVolumeClaim::resource()}) {
    const Objects objects = store_.all(resource);
    for (const auto& [key, object] : objects) ASSERT_TRUE(store_.remove(Actor::user, object));
  }
  pass(10min);
  EXPECT_EQ(volumes_in("Released"), kVolumes);
  EXPECT_EQ(store_.all(VolumeAttachment::resource()).size(), 0U);
  EXPECT_LT(lists_of("pods"), kVolumes / 25);
}

}  // namespace
}  // namespace keelson::simulation::volumes
