#include "apps/controller_manager/command.h"

#include <algorithm>
#include <memory>

#include "keelson/manager/manager.h"

#include "apps/controller_manager/controllers.h"

namespace keelson::controller_manager {
namespace {

struct Options {
  ManagerOptions manager{.name = "keelson-controller-manager", .protobuf = true};
  Settings settings;
};

// They are added together, so that each resource's one watch starts with all that they need.
Task<Result<>> add_all(Runtime* runtime, std::vector<Controller> controllers) {
  co_return runtime->set_controllers("controller-manager", std::move(controllers));
}

Result<int> run(const Options& options) {
  KEELSON_TRY(const auto controllers, make_controllers(options.settings));
  return Manager::run(options.manager,
                      [&](Manager* manager) { return add_all(&manager->runtime(), controllers); });
}

}  // namespace

Command command() {
  const auto options = std::make_shared<Options>();
  std::vector<Flag> flags = {
      {.name = "controllers",
       .target = &options->settings.controllers,
       .help = "Which of replicaset-controller, endpoints-controller, endpointslice-controller and "
               "endpointslice-mirroring-controller to run: * is these four (the default), -NAME "
               "turns one off",
       .split_at_commas = true},
      {"use-service-account-credentials", &options->settings.use_service_account_credentials,
       "Let each controller write as its own ServiceAccount in kube-system, under its stock role"}};
  std::ranges::move(options->manager.flags(), std::back_inserter(flags));
  return {
      .name = "controller-manager",
      .summary = "Run four of kube-controller-manager's controllers, beside it",
      .examples =
          "  keelson controller-manager --dry-run --once\n"
          "  keelson controller-manager --use-service-account-credentials\n"
          "\n"
          "  # kube-controller-manager must keep running all the others, and must not run these:\n"
          "  kube-controller-manager '--controllers=*,-replicaset-controller,-endpoints-controller,"
          "-endpointslice-controller,-endpointslice-mirroring-controller' ...\n",
      .flags = std::move(flags),
      .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); }};
}

}  // namespace keelson::controller_manager
