#include "src/client/loading_rules.h"

#include <unistd.h>

#include <cstdlib>

#include "keelson/base/file.h"
#include "keelson/base/log.h"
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

std::string home_file(const LoadingRules& rules) { return rules.home + "/.kube/config"; }

// The file at `path`, which must exist, else the files of KUBECONFIG or ~/.kube/config, which need
// not.
Result<Kubeconfig> read_kubeconfigs(const LoadingRules& rules, const std::string& path) {
  Kubeconfig kubeconfig;
  if (!path.empty()) {
    KEELSON_CHECK(kubeconfig.add_file(path));
  } else if (!rules.kubeconfigs.empty()) {
    for (const std::string_view file : split(rules.kubeconfigs, ':')) {
      const Result<> added = kubeconfig.add_file(std::string(file));
      if (!added && added.error().reason() != "NotFound") return added.error();
    }
  } else if (file_exists(home_file(rules))) {
    KEELSON_CHECK(kubeconfig.add_file(home_file(rules)));
  }
  return kubeconfig;
}

Result<ClusterConfig> from_kubeconfig(const LoadingRules& rules, const Kubeconfig& kubeconfig,
                                      std::string_view context) {
  if (kubeconfig.has_files()) return kubeconfig.select(context);
  if (!rules.kubeconfigs.empty())
    return fail("no file of KUBECONFIG exists: {}", rules.kubeconfigs);
  return fail("no kubeconfig: none was given, KUBECONFIG is not set and {} does not exist",
              home_file(rules));
}

// Whoever names a context wants a cluster from a kubeconfig, so the Pod's cluster is not used.
bool may_use_pod(const LoadingRules& rules, std::string_view context) {
  return context.empty() && !rules.service_host.empty() && !rules.service_port.empty();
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
  if (path.empty() && kubeconfigs.empty() && may_use_pod(*this, context)) {
    Result<ClusterConfig> config = from_service_account(*this);
    if (config || !file_exists(home_file(*this))) return config;
  }
  KEELSON_TRY(const Kubeconfig kubeconfig, read_kubeconfigs(*this, path));
  return from_kubeconfig(*this, kubeconfig, context);
}

Result<ClusterConfig> LoadingRules::load_as_kubectl(const std::string& path,
                                                    std::string_view context) const {
  KEELSON_TRY(const Kubeconfig kubeconfig, read_kubeconfigs(*this, path));
  if (may_use_pod(*this, context) && kubeconfig.selects_no_server()) {
    Result<ClusterConfig> config = from_service_account(*this);
    if (!kubeconfig.has_files() && kubeconfigs.empty()) return config;
    if (config) {
      log::warning("the kubeconfig selects no cluster, so the Pod's own is used, as by kubectl",
                   {{"server", config->connection.url}});
      return config;
    }
  }
  return from_kubeconfig(*this, kubeconfig, context);
}

}  // namespace detail

Result<ClusterConfig> ClusterConfig::load(const std::string& path, std::string_view context) {
  return detail::LoadingRules::of_this_process().load(path, context);
}

Result<ClusterConfig> ClusterConfig::load_as_kubectl(const std::string& path,
                                                     std::string_view context) {
  return detail::LoadingRules::of_this_process().load_as_kubectl(path, context);
}

}  // namespace keelson
