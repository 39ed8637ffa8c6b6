#pragma once

#include <string>
#include <vector>

#include "keelson/async/threads.h"
#include "keelson/client/client.h"
#include "keelson/command/command.h"
#include "keelson/http/server.h"

namespace keelson {

// A front proxy, such as kube-apiserver before an aggregated server, shows a client certificate of
// its own and names its caller in headers. A plain value, with an aggregated server's defaults.
struct FrontProxy {
  // In PEM. Without any, no front proxy is trusted.
  std::string authorities;
  // The common names that its certificate may have. Empty allows any.
  std::vector<std::string> allowed_names;
  std::vector<std::string> username_headers = {"x-remote-user"};
  std::vector<std::string> uid_headers;
  std::vector<std::string> group_headers = {"x-remote-group"};
  std::vector<std::string> extra_prefixes = {"x-remote-extra-"};
};

// kube-apiserver's --requestheader-* flags, and the lookup of kube-system's ConfigMap
// extension-apiserver-authentication. Any thread; copies see what any of them has loaded.
//
// Call load() before serving, and spawn follow(). Pass the server's TLS settings through
// add_authorities() at the start, and again from time to time.
struct FrontProxyOptions {
  struct Loaded {
    FrontProxy front_proxy;
    // The cluster's authorities for other client certificates, if they were looked up.
    std::string client_authorities;
  };

  std::vector<Flag> flags();
  bool is_on() const { return !authorities_file.empty() || !skips_lookup; }

  // Reads the file and the ConfigMap. After an error, what was loaded before stays. For both tasks,
  // these options must outlive them.
  Task<Result<>> load(Client client) const;
  // Loads again every few seconds and logs failures, until it is cancelled.
  Task<Result<>> follow(Client client) const;
  // Sets the front proxy's authorities, and the clients' unless `tls` has some.
  Result<> add_authorities(http::ServerTls& tls) const;

  // With this file, the ConfigMap says nothing about the front proxy and `from_flags` does.
  std::string authorities_file;
  FrontProxy from_flags;
  bool skips_lookup = true;
  Published<Loaded> loaded{Loaded()};
};

}  // namespace keelson
