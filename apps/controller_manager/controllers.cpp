#include "apps/controller_manager/controllers.h"

#include <algorithm>
#include <array>

#include "apps/controller_manager/cronjob/controller.h"
#include "apps/controller_manager/daemonset/controller.h"
#include "apps/controller_manager/deployment/controller.h"
#include "apps/controller_manager/descriptor.h"
#include "apps/controller_manager/disruption/controller.h"
#include "apps/controller_manager/garbage_collector/controller.h"
#include "apps/controller_manager/job/controller.h"
#include "apps/controller_manager/namespace/controller.h"
#include "apps/controller_manager/pod_gc/controller.h"
#include "apps/controller_manager/replicaset/controller.h"
#include "apps/controller_manager/replicationcontroller/controller.h"
#include "apps/controller_manager/root_ca/controller.h"
#include "apps/controller_manager/service_account/controller.h"
#include "apps/controller_manager/statefulset/controller.h"
#include "apps/controller_manager/ttl_after_finished/controller.h"
#include "apps/controller_manager/unsupported.h"
#include "apps/endpoints/controller_names.h"

namespace keelson::controller_manager {
namespace {

template <const endpoints::ControllerName& Name>
Made of_endpoints(const Settings& settings) {
  endpoints::Settings chosen = settings.endpoints;
  chosen.controllers = {std::string(Name.name)};
  chosen.edit_verb = endpoints::EditVerb::update;
  return chosen.make_controllers();
}

constexpr endpoints::ControllerName kCollector{"garbage-collector-controller", "garbagecollector"};

// clang-format off
constexpr auto kDescriptors = std::to_array<Descriptor>({
    {{"replicaset-controller", "replicaset"}, "replicaset-controller",
     "replicaset-controller", "replicaset", "concurrent-replicaset-syncs", 5,
     from<replica_set_controller>},
    {{"replicationcontroller-controller", "replicationcontroller"}, "replication-controller",
     "replication-controller", "replicationmanager", "concurrent-rc-syncs", 5,
     from<replication_controller>},
    {{"deployment-controller", "deployment"}, "deployment-controller",
     "deployment-controller", "deployment", "concurrent-deployment-syncs", 5,
     from<deployment_controller>},
    {{"statefulset-controller", "statefulset"}, "statefulset-controller",
     "statefulset-controller", "statefulset", "concurrent-statefulset-syncs", 5,
     from<stateful_set_controller>},
    {{"daemonset-controller", "daemonset"}, "daemon-set-controller",
     "daemonset-controller", "daemonset", "concurrent-daemonset-syncs", 2,
     from<daemon_set_controller>},
    {{"job-controller", "job"}, "job-controller",
     "job-controller", "job", "concurrent-job-syncs", 5,
     from<job_controller>},
    {{"cronjob-controller", "cronjob"}, "cronjob-controller",
     "cronjob-controller", "cronjob", "concurrent-cron-job-syncs", 5,
     from<cron_job_controller>},
    {{"ttl-after-finished-controller", "ttl-after-finished"}, "ttl-after-finished-controller",
     "ttlafterfinished-controller", "ttl_jobs_to_delete", "concurrent-ttl-after-finished-syncs", 5,
     from<ttl_after_finished_controller>},
    {{"disruption-controller", "disruption"}, "disruption-controller",
     "controllermanager", "disruption", "", 0,
     from<disruption_controllers>},
    {{"pod-garbage-collector-controller", "podgc"}, "pod-garbage-collector",
     "pod-garbage-collector", "orphaned_pods_nodes", "", 0,
     from<pod_gc_controllers, &Settings::terminated_pod_gc_threshold>},
    {{"serviceaccount-controller", "serviceaccount"}, "service-account-controller",
     "service-account-controller", "serviceaccount", "", 0,
     from<service_account_controller>},
    {{"root-ca-certificate-publisher-controller", "root-ca-cert-publisher"},
     "root-ca-cert-publisher", "root-ca-cert-publisher", "root_ca_cert_publisher", "", 0,
     from<root_ca_controller, &Settings::root_ca>},
    {endpoints::kEndpointsController, "endpoint-controller",
     "endpoint-controller", "endpoint", "", 0,
     of_endpoints<endpoints::kEndpointsController>},
    {endpoints::kSliceController, "endpointslice-controller",
     "endpoint-slice-controller", "endpoint_slice", "", 0,
     of_endpoints<endpoints::kSliceController>},
    {endpoints::kMirrorController, "endpointslicemirroring-controller",
     "endpoint-slice-mirroring-controller", "endpoint_slice_mirroring", "", 0,
     of_endpoints<endpoints::kMirrorController>},
    {kCollector, "generic-garbage-collector",
     "garbage-collector-controller", "garbage_collector_attempt_to_delete", "concurrent-gc-syncs", 20,
     from<garbage_collector, &Settings::kinds>, 2, 1, true},
    {{"namespace-controller", "namespace"}, "namespace-controller",
     "namespace-controller", "namespace", "concurrent-namespace-syncs", 10,
     from<namespace_controller, &Settings::kinds>, 20, 100, true},
});
// clang-format on

std::vector<Descriptor> all_descriptors() {
  std::vector<Descriptor> all(kDescriptors.begin(), kDescriptors.end());
  for (const auto& more :
       {node_descriptors(), volume_descriptors(), identity_descriptors(), limit_descriptors()}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

Result<Controller> configured(Controller controller, const Descriptor& descriptor,
                              const Settings& settings) {
  if (!descriptor.workers_flag.empty()) {
    const auto given = settings.workers.find(descriptor.workers_flag);
    const std::int64_t workers =
        given != settings.workers.end() ? given->second : descriptor.workers;
    if (workers < 1)
      return fail("--{} must be at least 1, not {}", descriptor.workers_flag, workers);
    controller.concurrency = workers;
  }
  controller.quiet = true;
  controller.client = ClientOptions{
      .name = std::string(descriptor.event_source),
      .qps = settings.kube_api_qps * descriptor.times_qps,
      .burst = static_cast<std::size_t>(settings.kube_api_burst) * descriptor.times_burst,
      .field_manager = std::string(descriptor.field_manager)};
  if (settings.use_service_account_credentials && !descriptor.service_account.empty())
    controller.client->service_account = Key("kube-system", descriptor.service_account);
  return controller;
}

bool is_on(const Descriptor& descriptor, const Settings& settings) {
  return endpoints::is_enabled(settings.controllers, descriptor.name,
                               descriptor.is_on_by_default) &&
         (settings.enable_garbage_collector || descriptor.name.name != kCollector.name);
}

}  // namespace

Result<std::vector<Controller>> make_controllers(const Settings& settings) {
  const std::vector<Descriptor> descriptors = all_descriptors();
  std::vector<endpoints::ControllerName> names = unsupported_controllers();
  std::ranges::transform(descriptors, std::inserter(names, names.begin()), &Descriptor::name);
  KEELSON_CHECK(endpoints::enabled_controllers(settings.controllers, names));
  KEELSON_CHECK(refuse_unsupported(settings.controllers));

  std::vector<Controller> controllers;
  for (const Descriptor& descriptor : descriptors) {
    if (!is_on(descriptor, settings)) continue;
    KEELSON_TRY(std::vector<Controller> made, descriptor.make(settings));
    if (made.empty()) continue;
    made.front().workqueue_name = descriptor.workqueue;
    for (Controller& each : made) {
      KEELSON_TRY(Controller controller, configured(std::move(each), descriptor, settings));
      controllers.push_back(std::move(controller));
    }
  }
  if (controllers.empty()) return fail("--controllers turns on none that has anything to do");
  return controllers;
}

bool follows_discovery(const Settings& settings) {
  return std::ranges::any_of(all_descriptors(), [&](const Descriptor& descriptor) {
    return descriptor.follows_discovery && is_on(descriptor, settings);
  });
}

std::vector<Flag> worker_flags(Settings& settings) {
  std::vector<Flag> flags;
  for (const Descriptor& descriptor : all_descriptors()) {
    if (descriptor.workers_flag.empty()) continue;
    const std::string name(descriptor.workers_flag);
    flags.push_back({name, &settings.workers.emplace(name, descriptor.workers).first->second,
                     fmt::format("How many objects {} writes at once", descriptor.name.name)});
  }
  return flags;
}

}  // namespace keelson::controller_manager
