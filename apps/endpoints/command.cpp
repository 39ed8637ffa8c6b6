#include "apps/endpoints/command.h"

#include <memory>

#include "keelson/manager/manager.h"

#include "apps/endpoints/built_in.h"
#include "apps/endpoints/settings.h"

namespace keelson::endpoints {
namespace {

struct Options {
  ManagerOptions manager{.name = "keelson-endpoints", .protobuf = true};
  Settings settings;
};

Task<Result<>> set_up(Manager* manager, std::vector<Controller> controllers, Settings settings) {
  if (!manager->options().dry_run)
    manager->spawn(warn_of_built_in_controllers(manager, std::move(settings)));
  co_return manager->runtime().set_controllers("endpoints", std::move(controllers));
}

Result<int> run(const Options& options) {
  KEELSON_TRY(const auto controllers, options.settings.make_controllers());
  return Manager::run(options.manager, [&](Manager* manager) {
    return set_up(manager, controllers, options.settings);
  });
}

}  // namespace

Command command() {
  const auto options = std::make_shared<Options>();
  std::vector<Flag> flags = options->settings.flags();
  for (Flag& flag : options->manager.flags()) flags.push_back(std::move(flag));
  return {
      .name = "endpoints",
      .summary = "Keep Endpoints and EndpointSlices, in place of kube-controller-manager",
      .examples =
          "  keelson endpoints --dry-run --once    # prints nothing if a takeover writes nothing\n"
          "  keelson endpoints --leader-elect\n"
          "  keelson endpoints --controllers='*,-endpointslice-mirroring-controller'\n",
      .flags = std::move(flags),
      .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); }};
}

}  // namespace keelson::endpoints
