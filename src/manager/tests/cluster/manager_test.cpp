#include <gtest/gtest.h>

#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"
#include "keelson/testing/relay.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"

// The manager runs a whole process, so these tests drive it through `keelson replicate`.
namespace keelson::testing {
namespace {

ControlPlane& cluster() {
  static ControlPlane shared = ControlPlane::start({.users = {{.name = "nobody"}}}).value();
  return shared;
}

class Replica {
 public:
  explicit Replica(std::vector<std::string> flags,
                   const std::string& kubeconfig = cluster().kubeconfig())
      : process(launch(std::move(flags), kubeconfig, port)) {}

  HttpReply get(std::string_view path) const { return http_get(port, path).value_or(HttpReply()); }
  bool is_ready() const { return get("/readyz").status == 200; }
  bool is_leading() const { return metric_sum(get("/metrics").body, "keelson_leader") == 1; }

  std::uint16_t port = free_port();
  Process process;

 private:
  static Process launch(std::vector<std::string> flags, const std::string& kubeconfig,
                        std::uint16_t port) {
    flags.insert(flags.begin(), {KEELSON_BINARY, "replicate", "--kubeconfig", kubeconfig,
                                 "--status-addr", fmt::format("127.0.0.1:{}", port)});
    return Process::start({.command = flags}).value();
  }
};

std::vector<std::string> electing(std::string_view lease, std::string_view duration) {
  return {"--leader-elect", fmt::format("--leader-elect-resource-name={}", lease),
          fmt::format("--leader-elect-lease-duration={}", duration),
          "--leader-elect-renew-deadline=6s", "--leader-elect-retry-period=200ms"};
}

Value lease_named(std::string_view name) {
  return cluster().get(
      fmt::format("/apis/coordination.k8s.io/v1/namespaces/default/leases/{}", name))["spec"];
}

TEST(Manager, ReportsItsHealthAndStopsCleanly) {
  Relay relay(cluster().port());
  relay.refuse();
  Replica replica({"--watch-patience=200ms", "--log-format=JSON"},
                  cluster().kubeconfig("admin", relay.port()));
  ASSERT_TRUE(eventually([&] { return replica.get("/healthz").status == 200; }));
  EXPECT_EQ(replica.get("/readyz").status, 503);
  relay.restore();
  ASSERT_TRUE(eventually([&] { return replica.is_ready(); })) << replica.process.last_errors();
  EXPECT_GT(metric_sum(replica.get("/metrics").body, "keelson_cache_objects"), 0);

  relay.refuse();
  EXPECT_TRUE(eventually([&] { return replica.get("/readyz").body.contains(R"("secrets")"); }));
  EXPECT_EQ(replica.get("/healthz").status, 200);
  const Outcome outcome = replica.process.stop().value();
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_TRUE(
      parse_json(outcome.errors.substr(0, outcome.errors.find('\n'))).value().contains("msg"));
}

TEST(Manager, AStoppingLeaderHandsOverAtOnce) {
  Replica first(electing("handover", "1h"));
  ASSERT_TRUE(eventually([&] { return first.is_leading(); })) << first.process.last_errors();
  Replica second(electing("handover", "1h"));
  ASSERT_TRUE(eventually([&] { return second.is_ready(); }));
  EXPECT_TRUE(consistently([&] { return !second.is_leading(); }));
  EXPECT_EQ(first.process.stop().value().exit_code, 0);
  EXPECT_TRUE(eventually([&] { return second.is_leading(); }));
  EXPECT_EQ(lease_named("handover")["leaseTransitions"], 1);
}

TEST(Manager, AFrozenLeaderIsReplacedAndThenWritesNothing) {
  Replica first(electing("frozen", "7s"));
  ASSERT_TRUE(eventually([&] { return first.is_ready() && first.is_leading(); }));
  first.process.signal(SIGSTOP);
  // This one leaves ConfigMaps alone, so any copy would be the old leader's.
  std::vector<std::string> flags = electing("frozen", "7s");
  flags.emplace_back("--replicate-configmaps=false");
  const Replica second(flags);
  ASSERT_TRUE(eventually([&] { return second.is_leading(); }));
  const Value holder = lease_named("frozen")["holderIdentity"];
  const Value source =
      Value()
          .with({"metadata", "name"}, "late")
          .with({"metadata", "annotations", "replicator.v1.mittwald.de/replicate-to"},
                "kube-public");
  ASSERT_TRUE(cluster().request("POST", "/api/v1/namespaces/default/configmaps", source).ok());

  const Outcome outcome = first.process.stop(SIGCONT).value();
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_TRUE(outcome.errors.contains("the lease was lost")) << outcome.errors;
  EXPECT_TRUE(cluster().get("/api/v1/namespaces/kube-public/configmaps/late").is_null());
  EXPECT_EQ(lease_named("frozen")["holderIdentity"], holder);
}

TEST(Manager, ALeaderOutlivesAStalledConnection) {
  Relay relay(cluster().port());
  Replica replica(electing("stalled", "7s"), cluster().kubeconfig("admin", relay.port()));
  ASSERT_TRUE(eventually([&] { return replica.is_leading(); }));
  relay.stall();
  EXPECT_TRUE(consistently([&] { return replica.is_leading(); }, 7s))
      << replica.process.last_errors();
}

TEST(Manager, ADryRunLeavesTheLeaseAlone) {
  Replica replica({"--leader-elect", "--leader-elect-resource-name=dry", "--dry-run", "--once"});
  EXPECT_EQ(replica.process.wait().value().exit_code, 0);
  EXPECT_TRUE(lease_named("dry").is_null());
}

TEST(Manager, WithoutRightsItWaitsAndSaysWhy) {
  Replica replica(electing("refused", "7s"), cluster().kubeconfig("nobody"));
  EXPECT_TRUE(eventually([&] { return replica.get("/readyz").body.contains(R"("lease")"); }));
  EXPECT_FALSE(replica.is_leading());
  EXPECT_TRUE(
      eventually([&] { return replica.process.errors().contains("cannot claim the lease"); }));
}

TEST(Manager, NamesABadOption) {
  for (const std::string flag : {"--log-level=loud", "--log-format=xml", "--resync-period=-1s",
                                 "--leader-elect-renew-deadline=1h", "--status-addr=nowhere"}) {
    const Outcome outcome = Replica({"--leader-elect", flag}).process.wait().value();
    EXPECT_EQ(outcome.exit_code, 1) << flag;
    EXPECT_TRUE(outcome.errors.contains(flag.substr(0, flag.find('=')))) << outcome.errors;
  }
}

}  // namespace
}  // namespace keelson::testing
