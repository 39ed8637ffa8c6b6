#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/testing/certificates.h"
#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"
#include "keelson/value/value.h"

namespace keelson::testing {

// Someone whom the API server knows by token. RBAC gives them nothing until a test binds a role.
struct User {
  std::string name;
  std::vector<std::string> groups;
};

enum class Etcd : std::uint8_t {
  // `etcd-current` where it is installed, else `etcd`.
  any,
  // 3.5.13 or newer, which streaming lists need.
  current,
  // An older one, on which the API server refuses them.
  old,
};

struct ControlPlaneOptions {
  Etcd etcd = Etcd::any;
  // They come last, so most override the usual ones.
  std::vector<std::string> api_server_flags;
  // Beside "admin", who may do everything.
  std::vector<User> users;
  // Runs kube-controller-manager with these, such as "namespace" and "garbagecollector".
  std::vector<std::string> controllers;
  std::vector<std::string> controller_manager_flags;
};

struct ApiReply {
  // 0 when no reply came; the body then says why.
  int status = 0;
  // A string when it is not JSON.
  Value body;

  bool ok() const { return status >= 200 && status < 300; }
};

struct RequestOptions {
  std::string user = "admin";
  // Otherwise JSON, or a merge patch for PATCH.
  std::string content_type;
  // Each as "Name: value".
  std::vector<std::string> headers;
};

// A throwaway etcd and kube-apiserver on loopback, with RBAC, found by find_program(). It has no
// kubelet, and Pods need no ServiceAccount. Starting one takes seconds, so share it between
// tests. Dropping it ends its processes and removes its files. One owner.
class ControlPlane {
 public:
  // Returns once the server is ready. When the chosen kind of etcd is not installed, the error
  // has the reason "EtcdUnavailable", and a test may skip.
  static Result<ControlPlane> start(const ControlPlaneOptions& options = {});
  ControlPlane(ControlPlane&&) noexcept;
  ControlPlane& operator=(ControlPlane&&) noexcept;
  ~ControlPlane();

  std::uint16_t port() const;
  // "https://127.0.0.1:<port>".
  std::string url() const;
  // Signed the server's certificate. The server accepts client certificates from it too.
  const Authority& authority() const;
  std::string authority_file() const;
  std::string token(std::string_view user = "admin") const;
  // The path of a kubeconfig for `user`, which goes through `relay_port` when one is given.
  std::string kubeconfig(std::string_view user = "admin", std::uint16_t relay_port = 0) const;
  // For the test's own files too.
  const TemporaryFolder& folder() const;

  // One request over a kept connection. A string body is sent as it is, and any other as JSON.
  ApiReply request(std::string_view method, std::string_view path, const Value& body = {},
                   const RequestOptions& options = {});
  // Null unless the server answers 200.
  Value get(std::string_view path);
  // As admin. Gives its standard output, or an error with its standard error. It costs a hundred
  // times as much as request().
  Result<std::string> kubectl(const std::vector<std::string>& arguments,
                              std::string_view input = {}) const;
  // Of apiserver_request_total, for labels such as R"(verb="POST")" and R"(resource="secrets")".
  // The server counts a request just after it replies, and a watch when it ends.
  std::int64_t request_count(const std::vector<std::string>& labels);

  // Kills the server, as a crash would.
  void stop_api_server();
  // On the same port and data. Returns once it is ready.
  Result<> start_api_server();
  Result<> restart_etcd();
  // Copies etcd's data, pausing it meanwhile.
  Result<> back_up_etcd();
  // Kills the API server, and puts back the last copy with its revision, as a restore without
  // --bump-revision does. Call start_api_server() next.
  Result<> restore_etcd();
  // For signals, and for its log in errors(). Only while it is started.
  Process& api_server();

 private:
  struct State;
  explicit ControlPlane(std::unique_ptr<State> state);
  void write_credentials() const;
  Result<> start_controller_manager();

  std::unique_ptr<State> state_;
};

}  // namespace keelson::testing
