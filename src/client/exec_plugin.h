#pragma once

#include <optional>
#include <string>

#include "keelson/async/child_process.h"
#include "keelson/http/client.h"
#include "keelson/value/value.h"

namespace keelson::detail {

struct ExecCredential {
  std::string token;
  std::string certificate;
  std::string key;
  std::optional<Timestamp> expiry;
};

// A program that prints credentials, as a kubeconfig's `exec` stanza names it. Immutable.
class ExecPlugin {
 public:
  // The stanza's `config` is the cluster's extension for the plugin.
  static Result<ExecPlugin> parse(const Value& stanza);

  // The plugin must outlive the task. No error quotes what the program printed.
  Task<Result<ExecCredential>> run(http::ClientOptions cluster) const;

 private:
  Result<ChildCommand> command_for(const http::ClientOptions& cluster) const;
  Task<Result<ExecCredential>> obtain(http::ClientOptions cluster) const;

  ChildCommand command_;
  std::string api_version_;
  std::string interactive_mode_;
  std::string install_hint_;
  bool wants_cluster_ = false;
  Value cluster_config_;
};

}  // namespace keelson::detail
