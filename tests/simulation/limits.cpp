#include "tests/simulation/limits.h"

#include "apps/controller_manager/controllers.h"
#include "apps/controller_manager/limits/pod_fields/follower.h"
#include "apps/controller_manager/served/follower.h"

namespace keelson::simulation::limits {
namespace {

Task<> never_fail(Task<Result<>> task) {
  if (const Result<> ended = co_await task; !ended) fatal(ended.error().message());
}

}  // namespace

void wire_controllers(Process& process, const controller_manager::Settings& settings,
                      const std::function<void(Controller&)>& adapt) {
  const auto add_all = [running = &process, settings, adapt] {
    std::vector<Controller> controllers = controller_manager::make_controllers(settings).value();
    for (Controller& controller : controllers) {
      if (running->tamper) running->tamper(controller);
      if (adapt) adapt(controller);
    }
    return running->runtime.set_controllers("limits", std::move(controllers));
  };
  process.tasks.spawn(never_fail(controller_manager::limits::PodFieldsFollower::follow(
      {&process.runtime, settings.limits.pod_fields, add_all})));
  process.tasks.spawn(never_fail(
      controller_manager::KindsFollower::follow({&process.runtime, settings.kinds, add_all})));
}

}  // namespace keelson::simulation::limits
