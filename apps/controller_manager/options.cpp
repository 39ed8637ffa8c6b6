#include "apps/controller_manager/options.h"

#include <cmath>
#include <cstdlib>

#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "apps/controller_manager/controllers.h"

namespace keelson::controller_manager {
namespace {

// As in client-go, zero stands for its own default, and a negative number for no limit.
Result<double> parse_qps(const std::string& text) {
  char* end = nullptr;
  const double qps = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(qps))
    return fail("--kube-api-qps: {} is not a number", quote(text));
  return qps == 0 ? 5 : std::max(qps, 0.0);
}

Result<std::string> root_ca_of(const Options& options) {
  if (!options.root_ca_file.empty()) {
    Result<std::string> text = read_file(options.root_ca_file);
    if (!text) return text.error().within("--root-ca-file");
    // Every Pod can read what is published.
    if (!text->contains("-----BEGIN CERTIFICATE-----") || text->contains("PRIVATE KEY-----")) {
      return fail("--root-ca-file {} must hold certificates in PEM format, and no key",
                  quote(options.root_ca_file));
    }
    return text;
  }
  KEELSON_TRY(const ClusterConfig config,
              ClusterConfig::load(options.manager.kubeconfig, options.manager.context));
  // The original takes only what is written in the kubeconfig, and a takeover should change
  // nothing.
  return config.authorities_file.empty() ? config.connection.tls.authorities : "";
}

}  // namespace

std::vector<Flag> Options::flags() {
  std::vector<Flag> all = {
      {.name = "controllers",
       .target = &settings.controllers,
       .help = "Which controllers to run: * is all that are on by default, NAME turns one "
               "on and -NAME off",
       .split_at_commas = true},
      {"use-service-account-credentials", &settings.use_service_account_credentials,
       "Let each controller write as its own ServiceAccount in kube-system, under its stock role"},
      {"kube-api-qps", &qps, "Requests a second, for each controller; -1 for no limit"},
      {"kube-api-burst", &settings.kube_api_burst, "Requests in a burst, for each controller"},
      {"kube-api-content-type", &content_type, "Protobuf, or application/json"},
      {"root-ca-file", &root_ca_file,
       "What kube-root-ca.crt holds in each namespace; else certificate-authority-data"},
      {"terminated-pod-gc-threshold", &settings.terminated_pod_gc_threshold,
       "How many finished Pods are kept; 0 for all"},
      {"enable-garbage-collector", &settings.enable_garbage_collector,
       "Must agree with the API server's flag"},
      {"master", &manager.server, "The API server's URL, in place of the kubeconfig's"},
      {"logging-format", &manager.log_format, "As --log-format"},
      {.name = "v",
       .target = &verbosity,
       .help = "From 4 on, as --log-level=debug",
       .short_name = 'v'}};
  for (const auto& more :
       {manager.flags(), secure_port.flags(), worker_flags(settings),
        settings.endpoints.tuning_flags(), settings.nodes.flags(), settings.volumes.flags(),
        settings.identity.flags(), settings.limits.flags(), others.flags()}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

Result<Options> Options::completed() const {
  KEELSON_CHECK(others.check());
  Options options = *this;
  KEELSON_TRY(options.settings.kube_api_qps, parse_qps(qps));
  if (settings.kube_api_burst < 0) return fail("--kube-api-burst must not be negative");
  if (settings.kube_api_burst == 0) options.settings.kube_api_burst = 10;
  options.manager.protobuf = content_type != "application/json";
  if (options.manager.protobuf && content_type != Options().content_type)
    return fail("--kube-api-content-type: {} is not supported", quote(content_type));
  if (secure_port.port < 0 || secure_port.port > 65'535)
    return fail("--secure-port must be from 0 to 65535, not {}", secure_port.port);
  // A dry run is made beside the program that has the port.
  if (manager.dry_run) options.secure_port.port = 0;
  if (verbosity >= 4) options.manager.log_level = "debug";
  KEELSON_CHECK(options.settings.nodes.complete());
  KEELSON_CHECK(options.settings.volumes.complete());
  KEELSON_CHECK(options.settings.identity.complete());
  options.settings.limits.is_dry_run = manager.dry_run;
  KEELSON_CHECK(options.settings.limits.complete());
  KEELSON_CHECK(make_controllers(options.settings));
  KEELSON_TRY(options.settings.root_ca, root_ca_of(options));
  return options;
}

}  // namespace keelson::controller_manager
