#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/http/client.h"
#include "keelson/value/value.h"

namespace keelson {

// Where a cluster is, and how to sign in to it. A plain value.
struct ClusterConfig {
  // With no path: the files of $KUBECONFIG, else the Pod's ServiceAccount, else ~/.kube/config.
  // With no context: the current one.
  static Result<ClusterConfig> load(const std::string& path = {}, std::string_view context = {});
  // For commands that people type, which must reach the cluster that kubectl does. The kubeconfig
  // comes first, ~/.kube/config included. The Pod's ServiceAccount is used only when no context is
  // given, and the kubeconfig is missing or its current context leads to no server.
  static Result<ClusterConfig> load_as_kubectl(const std::string& path = {},
                                               std::string_view context = {});

  http::ClientOptions connection;
  // These are read again as they rotate, and replace what `connection` holds.
  std::string authorities_file;
  std::string certificate_file;
  std::string key_file;

  std::string token;
  std::string token_file;
  // A kubeconfig's `exec` stanza, or null. A token or a client certificate takes its place.
  Value exec;
  // Added to every request, as for impersonation.
  http::Headers headers;
  // The context's or the Pod's namespace.
  std::string default_namespace = "default";
};

}  // namespace keelson
