// `keelson replicate` as it runs in a cluster, through faults of the real API server and etcd.

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson {
namespace {

using testing::eventually;

constexpr std::size_t kCopies = 12;
constexpr std::string_view kUser = "system:serviceaccount:default:keelson";
constexpr std::string_view kSource = "/api/v1/namespaces/default/secrets/shared";
constexpr std::string_view kBindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
constexpr std::string_view kFlowControl = "/apis/flowcontrol.apiserver.k8s.io/v1";

std::unique_ptr<testing::ControlPlane>& shared_plane() {
  static std::unique_ptr<testing::ControlPlane> plane;
  return plane;
}

testing::ControlPlane& plane() { return *shared_plane(); }

Value change(std::string_view method, std::string_view path, std::string_view yaml = {}) {
  const testing::ApiReply reply = plane().request(method, path, parse_yaml(yaml).value());
  EXPECT_TRUE(reply.ok()) << method << " " << path << ": " << reply.body;
  return reply.body;
}

void grant_rights() {
  change("POST", kBindings, R"(
      {metadata: {name: keelson}, roleRef: {kind: ClusterRole, name: cluster-admin},
       subjects: [{kind: ServiceAccount, namespace: default, name: keelson}]})");
}

// Deleting the Secret of that name revokes it.
std::string token_bound_to(std::string_view secret) {
  change("POST", "/api/v1/namespaces/default/secrets",
         fmt::format("metadata: {{name: {}}}", secret));
  const Value reply = change(
      "POST", "/api/v1/namespaces/default/serviceaccounts/keelson/token",
      fmt::format("spec: {{boundObjectRef: {{apiVersion: v1, kind: Secret, name: {}}}}}", secret));
  return std::string(reply.at({"status", "token"}).as_string());
}

void write_certificate(Duration lifetime) {
  const auto pair = plane().authority().issue({.name = std::string(kUser), .lifetime = lifetime});
  plane().folder().write("client.crt", pair.certificate);
  plane().folder().write("client.key", pair.key);
}

void trust(std::string_view authorities) { plane().folder().write("trusted.crt", authorities); }

// The API server follows its files.
bool serve_certificate_from(const testing::Authority& authority) {
  const testing::KeyPair pair = authority.issue();
  plane().folder().write("server.crt", pair.certificate);
  plane().folder().write("server.key", pair.key);
  const std::string file = plane().folder().write("serving-ca.crt", authority.certificate());
  return eventually(
      [&] {
        return testing::HttpConnection({.port = plane().port(), .authority_file = file})
            .send({.target = "/livez"})
            .has_value();
      },
      3min);
}

Value copies() {
  return plane().get(
      "/api/v1/secrets?fieldSelector=metadata.name=shared,metadata.namespace!=default")["items"];
}

std::vector<Value> identities_of_copies() {
  std::vector<Value> uids;
  const Value all = copies();
  for (const Value& copy : all.items()) uids.push_back(copy.at({"metadata", "uid"}));
  return uids;
}

void edit_source() {
  change("PATCH", kSource,
         fmt::format("stringData: {{value: '{}'}}",
                     std::chrono::steady_clock::now().time_since_epoch().count()));
}

bool copies_are_current() {
  const Value data = plane().get(kSource)["data"];
  const Value all = copies();
  return all.size() == kCopies &&
         std::ranges::all_of(all.items(), [&](const Value& copy) { return copy["data"] == data; });
}

class Faults : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { start_plane({}); }
  static void start_plane(const testing::ControlPlaneOptions& options) {
    auto started = testing::ControlPlane::start(options);
    if (!started) fatal(started.error().message());
    shared_plane() = std::make_unique<testing::ControlPlane>(*std::move(started));
    change("POST", "/api/v1/namespaces/default/serviceaccounts", "metadata: {name: keelson}");
    grant_rights();
    for (std::size_t i = 0; i < kCopies; ++i) {
      change("POST", "/api/v1/namespaces", fmt::format("metadata: {{name: team-{}}}", i));
    }
    change(
        "POST", "/api/v1/namespaces/default/secrets",
        "metadata: {name: shared, annotations: {replicator.v1.mittwald.de/replicate-to: team-.*}}");
  }
  static void TearDownTestSuite() { shared_plane().reset(); }

  // `user` is a kubeconfig's.
  void start(std::string_view user) {
    trust(plane().authority().certificate());
    Value config = parse_yaml(R"({current-context: a, contexts: [
                                   {name: a, context: {cluster: a, user: a}}]})")
                       .value();
    const Value cluster = Value::map({{"server", fmt::format("https://127.0.0.1:{}", relay.port())},
                                      {"certificate-authority", "trusted.crt"}});
    for (const auto& [kind, fields] :
         {Member{"cluster", cluster}, Member{"user", parse_yaml(user).value()}}) {
      config = config.with(fmt::format("{}s", kind.as_string()),
                           Value::array({Value::map({{"name", "a"}, {kind, fields}})}));
    }
    keelson_ = std::make_unique<testing::Process>(
        testing::Process::start(
            {.command = {KEELSON_BINARY, "replicate", "--resync-period=0",
                         "--watch-failure-timeout=1s",
                         "--kubeconfig=" + plane().folder().write("kubeconfig", to_json(config)),
                         fmt::format("--status-addr=127.0.0.1:{}", status_port_)}})
            .value());
    ASSERT_TRUE(eventually([&] { return is_ready(); }));
    edit_source();
    ASSERT_TRUE(eventually(copies_are_current));
    identities_ = identities_of_copies();
  }

  void start_with_certificate(Duration lifetime = 1h) {
    write_certificate(lifetime);
    start("{client-certificate: client.crt, client-key: client.key}");
  }

  // Whatever the fault, the same process catches up, and has deleted nothing.
  void TearDown() override {
    EXPECT_TRUE(eventually(copies_are_current, 3min));
    EXPECT_TRUE(eventually([&] { return is_ready(); }, 3min));
    EXPECT_EQ(identities_of_copies(), identities_);
    EXPECT_EQ(keelson_->stop().value().exit_code, 0);
    if (HasFailure()) ADD_FAILURE() << "keelson's log ends:\n" << keelson_->last_errors();
  }

  bool is_ready() const {
    const auto reply = testing::http_get(status_port_, "/readyz");
    return reply && reply->status == 200;
  }

  // Gives keelson work, twice a second, until the server has answered it so.
  bool provoke(int status) const {
    const auto was_answered = [&] {
      return testing::metric_sum(testing::http_get(status_port_, "/metrics").value().body,
                                 "keelson_client_requests_total",
                                 {fmt::format("code=\"{}\"", status)}) > 0;
    };
    return eventually([&] {
      edit_source();
      return eventually(was_answered, 500ms);
    });
  }

  testing::Relay relay{plane().port()};

 private:
  std::uint16_t status_port_ = testing::free_port();
  std::unique_ptr<testing::Process> keelson_;
  std::vector<Value> identities_;
};

TEST_F(Faults, FlowControlTurnsItAway) {
  start_with_certificate();
  change("POST", fmt::format("{}/prioritylevelconfigurations", kFlowControl), R"(
      {metadata: {name: narrow}, spec: {type: Limited, limited: {
        nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}})");
  change("POST", fmt::format("{}/flowschemas", kFlowControl), R"(
      {metadata: {name: narrow}, spec: {priorityLevelConfiguration: {name: narrow},
        matchingPrecedence: 2, rules: [{
          subjects: [{kind: ServiceAccount, serviceAccount: {namespace: default, name: keelson}}],
          resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"]}]}]}})");
  EXPECT_TRUE(provoke(429));
  change("DELETE", fmt::format("{}/flowschemas/narrow", kFlowControl));
}

TEST_F(Faults, ItsTokenIsRotatedAndRevokedOnALiveConnection) {
  plane().folder().write("token", token_bound_to("first"));
  start("{tokenFile: token}");
  plane().folder().write("token", token_bound_to("second"));
  change("DELETE", "/api/v1/namespaces/default/secrets/first");
  EXPECT_TRUE(provoke(401));
}

TEST_F(Faults, ItsCertificateExpiresOnALiveConnection) {
  start_with_certificate(10s);
  EXPECT_TRUE(provoke(401));
  write_certificate(1h);
}

TEST_F(Faults, TheServerChangesItsAuthority) {
  start_with_certificate();
  const testing::Authority next("the next authority");
  ASSERT_TRUE(serve_certificate_from(next));
  relay.cut();
  edit_source();
  EXPECT_TRUE(eventually([&] { return !is_ready(); }));
  EXPECT_FALSE(copies_are_current());
  trust(next.certificate() + plane().authority().certificate());
  EXPECT_TRUE(eventually(copies_are_current, 3min));
  EXPECT_TRUE(serve_certificate_from(plane().authority()));
}

TEST_F(Faults, ItsRightsAreRevokedAndRestored) {
  start_with_certificate();
  change("DELETE", fmt::format("{}/keelson", kBindings));
  EXPECT_TRUE(provoke(403));
  // A watch is authorized only when it begins.
  relay.cut();
  EXPECT_TRUE(eventually([&] { return !is_ready(); }));
  edit_source();
  grant_rights();
}

TEST_F(Faults, EtcdRestarts) {
  start_with_certificate();
  edit_source();
  ASSERT_TRUE(plane().restart_etcd());
  ASSERT_TRUE(eventually([] { return plane().request("GET", kSource).ok(); }));
  edit_source();
}

TEST_F(Faults, TheApiServerCrashesAndForgetsWhatItMissed) {
  start_with_certificate();
  relay.stall();
  edit_source();
  plane().stop_api_server();
  relay.cut();
  ASSERT_TRUE(plane().start_api_server());
}

std::int64_t revision() {
  const Value list = plane().get("/api/v1/namespaces/default/configmaps?limit=1");
  return parse_integer(list.at({"metadata", "resourceVersion"}).as_string()).value();
}

TEST_F(Faults, EtcdIsRestoredAndOvertakesTheLostRevisionBeforeItReconnects) {
  start_with_certificate();
  ASSERT_TRUE(plane().back_up_etcd());
  change("DELETE", kSource);
  change("POST", "/api/v1/namespaces/default/secrets",
         "metadata: {name: lost, annotations: {replicator.v1.mittwald.de/replicate-to: team-.*}}");
  const auto lost_copies = [] {
    return plane().get("/api/v1/secrets?fieldSelector=metadata.name=lost")["items"].size();
  };
  ASSERT_TRUE(eventually([&] { return copies().size() == 0 && lost_copies() == kCopies + 1; }));
  const std::int64_t lost_revision = revision();

  relay.refuse();
  ASSERT_TRUE(plane().restore_etcd());
  ASSERT_TRUE(plane().start_api_server());
  ASSERT_LT(revision(), lost_revision);
  edit_source();
  for (int i = 0; i < 1000 && revision() <= lost_revision; ++i) {
    change("POST", "/api/v1/namespaces/default/configmaps", "metadata: {generateName: filler-}");
  }
  // A cache of the lost history would take this copy for an orphan.
  change("PATCH", "/api/v1/namespaces/team-0/secrets/shared", "metadata: {labels: {seen: 'yes'}}");
  relay.restore();
  EXPECT_TRUE(eventually(copies_are_current));
  EXPECT_EQ(lost_copies(), 0U);
}

// On a server of its own, since other tests need their connection to last.
class Rebalancing : public Faults {
 protected:
  static void SetUpTestSuite() { start_plane({.api_server_flags = {"--goaway-chance=0.02"}}); }
};

TEST_F(Rebalancing, TheServerSendsItAwayAmidWrites) {
  start_with_certificate();
  const std::size_t before = relay.connections();
  for (int edits = 0; edits < 1000 && relay.connections() < before + 3; ++edits) {
    edit_source();
    ASSERT_TRUE(eventually(copies_are_current));
  }
  EXPECT_GE(relay.connections(), before + 3);
}

}  // namespace
}  // namespace keelson
