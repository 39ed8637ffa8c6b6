#pragma once

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/server/chain.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"

// A chain, and a real server with the same audit policy to compare it with.
namespace keelson {

inline constexpr std::string_view kAuditPolicy = R"(
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: None, userGroups: ["system:masters"]}
- {level: None, nonResourceURLs: ["/quiet*"]}
- {level: Request, verbs: [delete], omitStages: [RequestReceived]}
- {level: RequestResponse, resources: [{group: "", resources: [configmaps, "*/status"]}]}
- {level: None, namespaces: [unwatched]}
- {level: Metadata}
)";

inline constexpr std::string_view kRights = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: alice}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [hers], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], verbs: [create, list, update, delete]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [create, delete]}
- {apiGroups: [""], resources: [users], resourceNames: [bob], verbs: [impersonate]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: alice}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: alice}
subjects: [{kind: User, name: alice}]
)";

struct Audited {
  Audited() {
    EXPECT_TRUE(cluster.kubectl({"create", "-f", "-"}, kRights));
    EXPECT_TRUE(testing::eventually([&] {
      return cluster.request("GET", "/api/v1/namespaces/a/secrets/hers", {}, {.user = "alice"})
                 .status == 404;
    }));
  }

  testing::TemporaryFolder folder;
  std::string policy = folder.write("policy.yaml", kAuditPolicy);
  testing::Authority front_proxy{"front proxies"};
  testing::ControlPlane cluster =
      testing::ControlPlane::start(
          {.api_server_flags = {"--audit-policy-file=" + policy,
                                "--audit-log-path=" + folder.path("real.log"),
                                "--requestheader-client-ca-file=" +
                                    folder.write("front.crt", front_proxy.certificate()),
                                "--requestheader-allowed-names=aggregator",
                                "--requestheader-username-headers=X-Remote-User,X-Login",
                                "--requestheader-uid-headers=X-Remote-Uid",
                                "--requestheader-group-headers=X-Remote-Group,X-Teams",
                                "--requestheader-extra-headers-prefix=X-Remote-Extra-"},
           .users = {{.name = "alice", .groups = {"staff"}}}})
          .value();
};

inline Audited& real() {
  static Audited shared;
  return shared;
}

// Those of one request, without what differs from run to run.
inline std::vector<Value> events_in(const std::string& log, std::string_view id) {
  std::vector<Value> events;
  const std::string text = read_file(log).value();
  for (const std::string_view line : split(text, '\n')) {
    const Value event = parse_json(line).value_or(Value());
    if (event["auditID"].as_string() != id) continue;
    events.push_back(
        event.without("requestReceivedTimestamp").without("stageTimestamp").without("userAgent"));
  }
  return events;
}

// It answers with the user, unless the request's headers ask for something else.
inline Task<http::Response> test_endpoint(Client client, Call* call) {
  if (call->request.headers.contains("forward"))
    co_return (co_await client.send(call->request)).value();
  while (call->request.headers.contains("never-finish")) {
    call->annotate(fmt::format("example.com/at-{}", now().time_since_epoch().count()), "busy");
    co_await sleep_for(1ms);
  }
  if (const auto bytes = parse_integer(call->request.headers.get("reply-bytes"))) {
    co_return http::Response{.body = to_json(std::string(*bytes - 2, 'x'))};
  }
  co_return http::Response{.headers = call->request.headers,
                           .body = to_json(call->user->to_value())};
}

class ChainTest : public ::testing::Test {
 protected:
  void make(ChainOptions options = {}, audit::Options auditing = {}) {
    auditing.policy_file = real().policy;
    if (auditing.log_path.empty()) auditing.log_path = log_;
    backends_ = loop_.run(audit::Backends::start(auditing)).value();
    const Client client =
        Client::make(ClusterConfig::load(real().cluster.kubeconfig("admin", relay_.port())).value())
            .value();
    chain_ = Chain::make(client, std::move(options), backends_->sink(),
                         std::bind_front(test_endpoint, client))
                 .value();
  }

  http::Response begin(std::string method, std::string target, http::Headers headers = {},
                       std::string body = {}) {
    if (!headers.contains("authorization"))
      headers.add("authorization", "Bearer " + real().cluster.token("alice"));
    return loop_.run(
        chain_.value()({.method = std::move(method),
                        .target = std::move(target),
                        .headers = std::move(headers),
                        .body = std::move(body),
                        .peer = std::make_shared<const http::Peer>("127.0.0.1:1234")}));
  }
  testing::ApiReply finish(http::Response reply) {
    return {
        .status = reply.status,
        .body = parse_json(loop_.run(reply.body.read_all(1U << 20U)).value()).value_or(Value())};
  }

  testing::TemporaryFolder folder_;
  std::string log_ = folder_.path("audit.log");
  testing::Relay relay_{real().cluster.port()};
  Loop loop_;
  std::unique_ptr<audit::Backends> backends_;
  std::optional<Chain> chain_;
};

inline constexpr const char* kHers = "/api/v1/namespaces/a/secrets/hers";

}  // namespace keelson
