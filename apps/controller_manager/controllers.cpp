#include "apps/controller_manager/controllers.h"

#include <algorithm>
#include <array>

#include "apps/controller_manager/replicaset/controller.h"
#include "apps/endpoints/controller_names.h"
#include "apps/endpoints/settings.h"

namespace keelson::controller_manager {
namespace {

// One controller, under the names that kube-controller-manager has for it.
struct Descriptor {
  endpoints::ControllerName name;
  // In kube-system. Its stock role is bound to it.
  std::string_view service_account;
  std::string_view event_source;
  Result<Controller> (*make)(std::string_view name);
};

Result<Controller> make_replica_set(std::string_view /*name*/) { return replica_set_controller(); }

Result<Controller> make_of_endpoints(std::string_view name) {
  const endpoints::Settings settings{.controllers = {std::string(name)},
                                     .edit_verb = endpoints::EditVerb::update};
  KEELSON_TRY(const std::vector<Controller> made, settings.make_controllers());
  return made.front();
}

constexpr std::array kDescriptors{
    Descriptor{{"replicaset-controller", "replicaset"},
               "replicaset-controller",
               "replicaset-controller",
               make_replica_set},
    Descriptor{endpoints::kEndpointsController, "endpoint-controller", "endpoint-controller",
               make_of_endpoints},
    Descriptor{endpoints::kSliceController, "endpointslice-controller", "endpoint-slice-controller",
               make_of_endpoints},
    Descriptor{endpoints::kMirrorController, "endpointslicemirroring-controller",
               "endpoint-slice-mirroring-controller", make_of_endpoints}};

}  // namespace

Result<std::vector<Controller>> make_controllers(const Settings& settings) {
  std::array<endpoints::ControllerName, kDescriptors.size()> names;
  std::ranges::transform(kDescriptors, names.begin(), &Descriptor::name);
  KEELSON_TRY(const auto enabled, endpoints::enabled_controllers(settings.controllers, names));

  std::vector<Controller> controllers;
  for (const Descriptor& descriptor : kDescriptors) {
    if (std::ranges::count(enabled, descriptor.name.name) == 0) continue;
    KEELSON_TRY(Controller controller, descriptor.make(descriptor.name.name));
    ClientOptions client{.name = std::string(descriptor.event_source)};
    if (settings.use_service_account_credentials) {
      client.service_account = Key("kube-system", descriptor.service_account);
    }
    controller.client = std::move(client);
    controllers.push_back(std::move(controller));
  }
  return controllers;
}

}  // namespace keelson::controller_manager
