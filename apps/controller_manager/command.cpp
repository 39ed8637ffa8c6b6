#include "apps/controller_manager/command.h"

#include <algorithm>
#include <memory>

#include "keelson/base/file.h"
#include "keelson/manager/manager.h"

#include "apps/controller_manager/controllers.h"

namespace keelson::controller_manager {
namespace {

struct Options {
  ManagerOptions manager{.name = "keelson-controller-manager", .status_addr = "", .protobuf = true};
  Settings settings;
  std::string root_ca_file;
  std::int64_t qps = 20;
  std::int64_t secure_port = 0;
};

// They are added together, so that each resource's one watch starts with all that they need.
Task<Result<>> add_all(Runtime* runtime, std::vector<Controller> controllers) {
  co_return runtime->set_controllers("controller-manager", std::move(controllers));
}

Result<std::string> root_ca_of(const Options& options) {
  if (!options.root_ca_file.empty()) return read_file(options.root_ca_file);
  KEELSON_TRY(const ClusterConfig config,
              ClusterConfig::load(options.manager.kubeconfig, options.manager.context));
  if (!config.authorities_file.empty()) return read_file(config.authorities_file);
  return config.connection.tls.authorities;
}

Result<int> run(Options options) {
  if (options.secure_port != 0) return fail("--secure-port is not supported");
  options.settings.kube_api_qps = static_cast<double>(options.qps);
  KEELSON_TRY(options.settings.root_ca, root_ca_of(options));
  KEELSON_TRY(const auto controllers, make_controllers(options.settings));
  return Manager::run(options.manager,
                      [&](Manager* manager) { return add_all(&manager->runtime(), controllers); });
}

}  // namespace

Command command() {
  const auto options = std::make_shared<Options>();
  Settings& settings = options->settings;
  std::vector<Flag> flags = {
      {.name = "controllers",
       .target = &settings.controllers,
       .help = "Which controllers to run: * is all (the default), -NAME turns one off",
       .split_at_commas = true},
      {"use-service-account-credentials", &settings.use_service_account_credentials,
       "Let each controller write as its own ServiceAccount in kube-system, under its stock role"},
      {"kube-api-qps", &options->qps, "Requests a second, for each controller"},
      {"kube-api-burst", &settings.kube_api_burst, "Requests in a burst, for each controller"},
      {"root-ca-file", &options->root_ca_file, "What kube-root-ca.crt holds in each namespace"},
      {"terminated-pod-gc-threshold", &settings.terminated_pod_gc_threshold,
       "How many finished Pods are kept; 0 for all"},
      {"secure-port", &options->secure_port, "Must be 0"}};
  std::ranges::move(worker_flags(settings), std::back_inserter(flags));
  std::ranges::move(settings.endpoints.tuning_flags(), std::back_inserter(flags));
  std::ranges::move(options->manager.flags(), std::back_inserter(flags));
  return {
      .name = "controller-manager",
      .summary = "Run kube-controller-manager's controllers for workloads",
      .examples = "  keelson controller-manager --dry-run --once\n",
      .flags = std::move(flags),
      .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); }};
}

}  // namespace keelson::controller_manager
