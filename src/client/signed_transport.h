#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "keelson/async/scope.h"
#include "keelson/client/config.h"

#include "src/client/exec_plugin.h"

namespace keelson::detail {

// Adds a cluster's credentials to each request, and keeps them fresh. One loop.
class SignedTransport final : public http::Transport {
 public:
  struct Connection {
    std::shared_ptr<http::Transport> transport;
    std::function<Result<>(http::ClientTls)> replace_tls;
  };
  using Connect = std::function<Result<Connection>(http::ClientOptions)>;

  static Result<Connection> connect_by_http(http::ClientOptions options);
  static Result<std::shared_ptr<SignedTransport>> make(ClusterConfig config,
                                                       const Connect& connect = connect_by_http);
  SignedTransport(ClusterConfig config, std::optional<ExecPlugin> plugin, Connection connection,
                  Connect connect);

  Task<Result<http::Response>> send(http::Request request) override;
  // A second connection to the server, which has none of the credentials and impersonates nobody.
  // It is made when first asked for. It is for requests with a token of their own, so it needs
  // https.
  Result<std::shared_ptr<http::Transport>> anonymous();

 private:
  void reread_files();
  Task<> run_plugin();
  Result<> accept(ExecCredential credential);
  Result<> use_tls(http::ClientTls tls);
  void sign(http::Headers& headers) const;

  // Holds the token, certificates and key that are in use.
  ClusterConfig config_;
  std::optional<ExecPlugin> plugin_;
  Connection connection_;
  Connect connect_;
  std::shared_ptr<http::Transport> anonymous_;
  Instant files_read_ = now();
  // The server refused the credentials or the connection failed, so the files are read again soon.
  bool files_in_doubt_ = false;
  Instant plugin_ended_ = Instant::min();
  Instant plugin_due_ = Instant::min();
  Result<> plugin_outcome_;
  Scope plugin_run_;
};

// Trims a token and checks that it can be sent in a header. The error never quotes the token.
Result<std::string> checked_token(std::string_view text);

}  // namespace keelson::detail
