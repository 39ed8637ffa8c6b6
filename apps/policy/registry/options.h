#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/base/time.h"
#include "keelson/command/command.h"

namespace keelson::policy::registry {

// How registries are read, and whom to trust. A plain value.
struct Options {
  // Those that `apply` and `test` have.
  std::vector<Flag> common_flags();
  // Those and the rest, each of Kyverno's also under its own name.
  std::vector<Flag> server_flags();
  // Checks what the flags gave, and that the files that they name can be read.
  Result<> check();

  // Each is "name" or "namespace/name".
  std::vector<std::string> pull_secrets;
  std::vector<std::string> providers;
  bool allows_insecure = false;
  std::string authorities_file;
  // For one query, with all its requests.
  Duration timeout = 20s;

  bool caches = true;
  std::int64_t cache_entries = 1000;
  Duration cache_lifetime = 1h;

  bool uses_own_tuf = true;
  std::string tuf_mirror;
  // A file, a URL, or env://NAME.
  std::string tuf_root;
  std::string tuf_root_base64;
  std::string trusted_root_file;

  // keelson's own namespace, where Secrets are unless their names say otherwise.
  std::string ns;
  bool reads_docker_config = true;
  // Goes on after a signature that counts, so that --explain can tell of the others.
  bool checks_every_signature = false;
};

}  // namespace keelson::policy::registry
