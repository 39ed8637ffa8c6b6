#include "apps/controller_manager/descriptor.h"
#include "apps/controller_manager/nodes/ipam/controller.h"
#include "apps/controller_manager/nodes/lifecycle/controllers.h"
#include "apps/controller_manager/nodes/service_cidr/controller.h"
#include "apps/controller_manager/nodes/taint_eviction/controller.h"
#include "apps/controller_manager/nodes/ttl/controller.h"

namespace keelson::controller_manager {
namespace {

// The flags of address ranges count only where this controller runs.
Made node_ipam(const Settings& settings) {
  if (!settings.nodes.allocate_node_cidrs) return std::vector<Controller>();
  KEELSON_TRY(nodes::AddressPlan addresses, nodes::AddressPlan::of(settings.nodes));
  return std::vector{nodes::ipam_controller(std::move(addresses))};
}

}  // namespace

// clang-format off
std::vector<Descriptor> node_descriptors() {
  return {
      {{"node-lifecycle-controller", "nodelifecycle"}, "node-controller",
       "node-controller", "node_lifecycle_controller", "", 0,
       from<nodes::lifecycle_controllers, &Settings::nodes>},
      {{"taint-eviction-controller", ""}, "node-controller",
       "taint-eviction-controller", "noexec_taint_pod", "", 0,
       from<nodes::taint_eviction_controller>},
      {{"node-ipam-controller", "nodeipam"}, "node-controller",
       "cidrAllocator", "cidrallocator_node", "", 0,
       node_ipam},
      {{"ttl-controller", "ttl"}, "ttl-controller",
       "ttl-controller", "ttlcontroller", "", 0,
       from<nodes::ttl_controller>},
      {{"service-cidr-controller", ""}, "service-cidrs-controller",
       "service-cidr-controller", "ipaddresses", "", 0,
       from<nodes::service_cidr_controller>},
  };
}
// clang-format on

}  // namespace keelson::controller_manager
