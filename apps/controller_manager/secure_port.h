#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/manager/manager.h"
#include "keelson/server/access.h"

namespace keelson::controller_manager {

// kube-controller-manager's flags for its HTTPS port, with its defaults. A plain value.
struct SecurePortOptions {
  // Bound to these fields.
  std::vector<Flag> flags();

  std::string bind_address = "0.0.0.0";
  // Zero serves nothing.
  std::int64_t port = 10257;
  std::string certificate_folder;
  std::string certificate_file;
  std::string key_file;
  std::vector<std::string> cipher_suites;
  std::string min_version = "VersionTLS12";
  std::string client_authorities_file;
  std::string authentication_kubeconfig;
  std::string authorization_kubeconfig;
  bool skips_lookup = false;
  std::vector<std::string> open_paths = {"/healthz", "/readyz", "/livez"};
  AccessOptions access;
};

// Serves /healthz, /livez and /readyz, and /metrics to those whom the API server authorizes, for as
// long as the manager runs.
Result<> serve_secure_port(Manager* manager, const SecurePortOptions& options);

}  // namespace keelson::controller_manager
