#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"

namespace keelson::proxy::fleet {

// The member "a", which knows "admin" (in system:masters), "ann", "bob" and "eve". Ann may do all
// in both clusters, bob only here, and eve may impersonate anyone here. "keelson-proxy" has no
// rights. Its aggregator has a front proxy's certificate.
testing::ControlPlane& home();
// The member "b". Its watches of ConfigMaps come from etcd, and so can resume after a restart.
testing::ControlPlane& away();

// As admin, straight to the API server, which must agree. `yaml` is the body.
Value write_to(testing::ControlPlane& plane, std::string_view method, std::string_view path,
               std::string_view yaml = {});

Value add_pod(testing::ControlPlane& plane, std::string_view ns, std::string_view name);
// A cluster-scoped CRD of the version v1alpha1, unless that is served already.
void define_kind(testing::ControlPlane& plane, std::string_view group, std::string_view plural,
                 std::string_view kind);
// Adds a Karmada Cluster and its Secret to home().
void join_karmada(std::string_view name, testing::ControlPlane& plane, const std::string& token);

struct Call {
  std::string target;
  std::string user = "ann";
  std::vector<std::string> headers = {};
  std::string method = "GET";
  std::string body = {};
};

struct Seen {
  // "CLUSTER/NAME" for each item, joined by spaces.
  std::string names() const;
  std::string version() const {
    return std::string(json["metadata"]["resourceVersion"].as_string());
  }
  bool says(std::string_view text) const { return json["message"].as_string().contains(text); }

  int status = 0;
  std::string warnings;
  std::string location;
  // Of a watch, an array of its events.
  Value json;
};

std::string_view origin_of(const Value& object);

// A ready `keelson proxy` in front of home().
class Gateway {
 public:
  explicit Gateway(const std::vector<std::string>& flags);

  Seen ask(const Call& call) const;
  // As ann, with what `keelson proxy kubeconfig` prints. Gives standard output.
  std::string kubectl(const std::vector<std::string>& arguments) const;
  // The same for kubectl or helm, which may fail.
  testing::Outcome attempt(std::string_view program,
                           const std::vector<std::string>& arguments) const;
  // A kubectl that streams `target` to its output.
  testing::Process follow(const std::string& target) const;
  std::string log() const { return process_->errors(); }
  std::string metrics() const;
  std::uint16_t port() const { return port_; }
  std::string url() const { return fmt::format("https://127.0.0.1:{}", port_); }

 private:
  testing::ProcessOptions options_for(std::string_view program,
                                      const std::vector<std::string>& arguments) const;

  testing::TemporaryFolder folder_;
  std::uint16_t port_ = testing::free_port();
  std::uint16_t status_port_ = testing::free_port();
  std::string kubeconfigs_;
  std::unique_ptr<testing::Process> process_;
};

// Between gateway() and away().
testing::Relay& way_to_b();
// With the members a and b.
const Gateway& gateway();

}  // namespace keelson::proxy::fleet
