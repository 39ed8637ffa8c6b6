#include "keelson/manager/program.h"

#include <algorithm>

namespace keelson {
namespace {

Task<Result<>> set_up_program(const Program* program, Manager* manager) {
  Runtime& runtime = manager->runtime();
  for (const CacheOptions& cache : program->caches) KEELSON_CO_CHECK(runtime.add_cache(cache));
  for (const Controller& controller : program->controllers)
    KEELSON_CO_CHECK(runtime.try_add(controller));
  if (program->set_up) co_return co_await program->set_up(manager);
  co_return {};
}

}  // namespace

int run_program(const Program& program, int argc, char** argv) {
  ManagerOptions options{.name = program.name};
  Command command{.name = program.name, .summary = program.summary, .flags = program.flags};
  for (Flag& flag : options.flags()) command.flags.push_back(std::move(flag));
  command.run = [&](const std::vector<std::string>& /*arguments*/) {
    return Manager::run(options,
                        [&](Manager* manager) { return set_up_program(&program, manager); });
  };
  return run_command(command, std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
}

}  // namespace keelson
