#include "src/client/loading_rules.h"

#include <unistd.h>

#include <cstdlib>

#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "src/client/kubeconfig.h"

namespace keelson {
namespace detail {
namespace {

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr ? value : "";
}

bool file_exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

Result<ClusterConfig> from_kubeconfig(const std::string& path, std::string_view context) {
  Kubeconfig kubeconfig;
  KEELSON_CHECK(kubeconfig.add_file(path));
  return kubeconfig.select(context);
}

Result<ClusterConfig> from_kubeconfigs(std::string_view paths, std::string_view context) {
  Kubeconfig kubeconfig;
  for (const std::string_view path : split(paths, ':')) {
    const Result<> added = kubeconfig.add_file(std::string(path));
    if (!added && added.error().reason() != "NotFound") return added.error();
  }
  if (!kubeconfig.has_files()) return fail("no file of KUBECONFIG exists: {}", paths);
  return kubeconfig.select(context);
}

Result<ClusterConfig> from_service_account(const LoadingRules& pod) {
  ClusterConfig config;
  const std::string& host = pod.service_host;
  config.connection.url =
      fmt::format("https://{}:{}", host.contains(':') ? "[" + host + "]" : host, pod.service_port);
  config.authorities_file = pod.service_account + "/ca.crt";
  config.token_file = pod.service_account + "/token";
  if (!file_exists(config.token_file)) {
    return fail(
        "the Pod has no token at {}: set automountServiceAccountToken, or give a kubeconfig",
        config.token_file);
  }
  const std::string ns = read_file(pod.service_account + "/namespace").value_or(std::string());
  if (!trim(ns).empty()) config.default_namespace = trim(ns);
  return config;
}

}  // namespace

LoadingRules LoadingRules::of_this_process() {
  return {.kubeconfigs = environment_variable("KUBECONFIG"),
          .home = environment_variable("HOME"),
          .service_host = environment_variable("KUBERNETES_SERVICE_HOST"),
          .service_port = environment_variable("KUBERNETES_SERVICE_PORT")};
}

Result<ClusterConfig> LoadingRules::load(const std::string& path, std::string_view context) const {
  if (!path.empty()) return from_kubeconfig(path, context);
  if (!kubeconfigs.empty()) return from_kubeconfigs(kubeconfigs, context);
  const std::string own_file = home + "/.kube/config";
  // Whoever names a context wants a cluster from a kubeconfig, so the Pod's cluster is not used.
  if (context.empty() && !service_host.empty() && !service_port.empty()) {
    Result<ClusterConfig> config = from_service_account(*this);
    if (config || !file_exists(own_file)) return config;
  }
  if (file_exists(own_file)) return from_kubeconfig(own_file, context);
  return fail("no kubeconfig: none was given, KUBECONFIG is not set and {} does not exist",
              own_file);
}

}  // namespace detail

Result<ClusterConfig> ClusterConfig::load(const std::string& path, std::string_view context) {
  return detail::LoadingRules::of_this_process().load(path, context);
}

}  // namespace keelson
