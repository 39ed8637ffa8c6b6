#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"

namespace keelson::proxy {

// The control plane that all these tests share. Beside "admin" it has "reader", who may read what
// is in the namespace "shop", and "nobody".
testing::ControlPlane& plane();

// The value, or the end of the test program.
template <class T>
T must(Result<T> result) {
  if (!result) fatal(result.error().message());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// As admin, straight to the API server, which must agree. `yaml` is the body.
Value change(std::string_view method, std::string_view path, std::string_view yaml = {});
std::string version_of(const Value& object);

// A request to the API server or to a proxy.
struct ApiRequest {
  std::string target;
  std::vector<std::string> headers = {};
  // Empty for no token.
  std::string user = "admin";
  std::string method = "GET";
  std::string body = {};
  std::optional<testing::KeyPair> certificate = {};
};

struct Answer {
  testing::HttpReply reply;
  // The body; of a watch, an array of its events.
  Value json;
};

// Any thread.
Answer ask(std::uint16_t port, const ApiRequest& request);

inline constexpr std::string_view kCached =
    "pods,secrets,configmaps,namespaces,deployments,replicasets,widgets.example.com";

// A ready `keelson proxy` in front of plane(), by way of `relay`. It authenticates with an
// administrator's client certificate, which is the credential that a bug would most easily lend to
// a caller.
class RunningProxy {
 public:
  explicit RunningProxy(const std::vector<std::string>& flags = {},
                        std::string_view cached = kCached);

  Answer ask(const ApiRequest& request) const { return proxy::ask(port, request); }
  double metric(std::string_view name, const std::vector<std::string>& labels = {}) const;
  double cache_hits() const;
  // Runs a program whose KUBECONFIG leads here, and gives its output.
  Result<std::string> run(std::vector<std::string> command, std::string input = {}) const;

  testing::TemporaryFolder folder;
  testing::Relay relay;
  std::uint16_t port = testing::free_port();
  std::uint16_t status_port = testing::free_port();
  std::unique_ptr<testing::Process> process;
};

// One with the usual flags, for the tests that leave it as it was.
RunningProxy& shared_proxy();

}  // namespace keelson::proxy
