#include "keelson/server/webhook.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/http/client.h"
#include "keelson/manager/webhook.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"

namespace keelson {
namespace {

Result<AdmissionVerdict> review_config_map(const AdmissionRequest& request) {
  if (request.path == "/stamp") {
    return AdmissionVerdict::change(request.object().with({"data", "by"}, request.user()));
  }
  if (request.name() == "broken") return fail("the rule is broken");
  if (request.name() == "bad") return AdmissionVerdict::deny("that name is taken");
  return AdmissionVerdict::allow();
}

testing::ControlPlane& plane() {
  static auto started = testing::ControlPlane::start();
  if (!started) fatal(started.error().message());
  return *started;
}

// Servers and their callers share one loop, so nothing here may block on a reviewed request.
class Webhooks : public ::testing::Test {
 protected:
  // Each test has its own namespace, which alone its webhooks see.
  void SetUp() override {
    ASSERT_TRUE(run(
        client_.create(resources::namespaces(), Object::make(resources::namespaces(), "", name_))));
  }

  template <class T>
  T run(Task<T> task) {
    return loop_.run(std::move(task));
  }

  WebhookOptions replica_options() const {
    const std::string address = fmt::format("127.0.0.1:{}", testing::free_port());
    return {.name = name_, .ns = "default", .listen = address, .url = "https://" + address};
  }

  Task<Result<std::shared_ptr<WebhookServer>>> starting(WebhookOptions options) const {
    return WebhookServer::start(client_, std::move(options), review_with(review_config_map));
  }

  Webhook webhook(std::string_view name) const {
    return {.name = fmt::format("{}.example.com", name),
            .path = fmt::format("/{}", name),
            .mutating = name == "stamp",
            .resources = {resources::config_maps()},
            .fields = Value().with(
                {"namespaceSelector", "matchLabels", "kubernetes.io/metadata.name"}, name_)};
  }

  Result<Object> create(std::string_view name = {}) {
    const Object object = Object::make(resources::config_maps(), name_, name);
    return run(client_.create(resources::config_maps(),
                              object.with({"metadata", "generateName"}, "any-")));
  }

  bool soon(const std::function<bool()>& condition) {
    for (const Instant deadline = now() + 60s; now() < deadline; loop_.run(pause())) {
      if (condition()) return true;
    }
    return false;
  }

  bool refuses_bad() {
    const Result<Object> created = create("bad");
    if (created) {
      EXPECT_TRUE(run(client_.remove(resources::config_maps(), created->key())));
    }
    return !created &&
           created.error().message().ends_with("denied the request: that name is taken");
  }

  // Over a new connection.
  bool is_trusted(const WebhookOptions& replica, const std::string& authorities) {
    const auto caller =
        http::Client::make({.url = replica.url, .tls = {.authorities = authorities}});
    return run(caller.value()->send({})).has_value();
  }

  Value configuration() const {
    return plane().get("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/" +
                       name_);
  }
  std::string registered_authorities() const {
    return *decode_base64(
        configuration()["webhooks"][0].at({"clientConfig", "caBundle"}).as_string());
  }
  Value secret() const {
    return plane().get("/api/v1/namespaces/default/secrets/" + name_ + "-tls");
  }

  static Task<> pause() { co_await sleep_for(50ms); }

  Loop loop_;
  std::string name_ = to_lower(::testing::UnitTest::GetInstance()->current_test_info()->name());
  Client client_ = Client::make(ClusterConfig::load(plane().kubeconfig()).value()).value();
};

TEST_F(Webhooks, CanRequireTheApiServersCertificate) {
  const testing::TemporaryFolder folder;
  const testing::Authority first("first");
  const testing::Authority second("second");
  WebhookOptions options = replica_options();
  options.client_names = {"apiserver"};
  EXPECT_FALSE(run(starting(options)));
  options.client_ca_file = folder.write("ca.crt", "");
  EXPECT_FALSE(run(starting(options)));

  folder.write("ca.crt", first.certificate());
  const auto server = run(starting(options)).value();
  ASSERT_TRUE(run(server->register_webhooks({webhook("check")})));
  const auto status_for = [&](const testing::KeyPair& pair) {
    const auto caller = http::Client::make({.url = options.url,
                                            .tls = {.authorities = registered_authorities(),
                                                    .certificate = pair.certificate,
                                                    .key = pair.key}});
    return run(caller.value()->send({.method = "POST",
                                     .target = "/check",
                                     .headers = {{"content-type", "application/json"}}}))
        .value()
        .status;
  };
  // A caller that is let in gets as far as having its empty review refused.
  EXPECT_EQ(status_for(first.issue({.name = "apiserver"})), 400);
  EXPECT_EQ(status_for({}), 401);
  EXPECT_EQ(status_for(first.issue({.name = "kubelet"})), 403);
  EXPECT_EQ(status_for(second.issue({.name = "apiserver"})), 401);

  folder.write("ca.crt", second.certificate());
  EXPECT_TRUE(soon([&] { return status_for(second.issue({.name = "apiserver"})) == 400; }));
  EXPECT_EQ(status_for(first.issue({.name = "apiserver"})), 401);
}

TEST_F(Webhooks, DecideForTheApiServer) {
  const auto server = run(starting(replica_options())).value();
  EXPECT_FALSE(server->is_registered());
  ASSERT_TRUE(run(server->register_webhooks({webhook("check"), webhook("stamp")})));
  EXPECT_TRUE(server->is_registered());
  ASSERT_TRUE(soon([&] { return refuses_bad(); }));
  ASSERT_TRUE(soon([&] { return create().value().at({"data", "by"}) == "admin"; }));
  const std::string failure = create("broken").error().message();
  EXPECT_TRUE(failure.ends_with("the rule is broken")) << failure;

  const Value registered = configuration();
  EXPECT_EQ(registered["webhooks"][0].at({"namespaceSelector", "matchExpressions"})[0]["values"],
            Value::array({"default", "kube-system"}));
  Webhook lenient = webhook("check");
  ASSERT_TRUE(run(server->register_webhooks({lenient})));
  EXPECT_EQ(configuration(), registered);

  lenient.fail_open = true;
  ASSERT_TRUE(run(server->register_webhooks({lenient})));
  EXPECT_TRUE(soon([&] { return create("broken").has_value(); }));
  EXPECT_TRUE(soon([&] { return !create().value().value().contains("data"); }));
}

Task<> start_into(Task<Result<std::shared_ptr<WebhookServer>>> starting,
                  std::vector<std::shared_ptr<WebhookServer>>* servers) {
  servers->push_back((co_await starting).value());
}

TEST_F(Webhooks, RenewWithoutDroppingARequest) {
  std::vector<WebhookOptions> replicas{replica_options(), replica_options(), replica_options()};
  std::vector<std::shared_ptr<WebhookServer>> servers;
  Scope race;
  for (WebhookOptions& replica : replicas) {
    replica.certificate_lifetime = 30s;
    race.spawn(start_into(starting(replica), &servers));
  }
  loop_.run(race.join());
  ASSERT_TRUE(run(servers.front()->register_webhooks({webhook("check")})));
  ASSERT_TRUE(soon([&] { return refuses_bad(); }));

  const std::string first = registered_authorities();
  std::set<std::string> served;
  int dropped = 0;
  EXPECT_TRUE(soon([&] {
    served.emplace(secret().at({"data", "tls.crt"}).as_string());
    dropped += create() ? 0 : 1;
    for (const WebhookOptions& replica : replicas) {
      dropped += is_trusted(replica, registered_authorities()) ? 0 : 1;
    }
    return std::ranges::none_of(replicas,
                                [&](const auto& each) { return is_trusted(each, first); });
  }));
  // The renewal may have come after the last round read the Secret.
  served.emplace(secret().at({"data", "tls.crt"}).as_string());
  EXPECT_EQ(dropped, 0);
  EXPECT_EQ(served.size(), 2U);
}

TEST_F(Webhooks, FollowSuppliedFiles) {
  const testing::Authority old_authority("old");
  const testing::Authority new_authority("new");
  const testing::TemporaryFolder folder;
  WebhookOptions options = replica_options();
  const testing::KeyPair old_pair = old_authority.issue();
  options.files = {folder.write("tls.crt", old_pair.certificate),
                   folder.write("tls.key", old_pair.key),
                   folder.write("ca.crt", old_authority.certificate())};
  const auto server = run(starting(options)).value();
  ASSERT_TRUE(run(server->register_webhooks({webhook("check")})));
  ASSERT_TRUE(soon([&] { return refuses_bad(); }));

  const testing::KeyPair new_pair = new_authority.issue();
  folder.write("tls.crt", new_pair.certificate);
  const Instant checked_by = now() + 3s;
  ASSERT_TRUE(soon(
      [&] { return !is_trusted(options, old_authority.certificate()) || now() > checked_by; }));
  EXPECT_TRUE(is_trusted(options, old_authority.certificate()));

  folder.write("tls.key", new_pair.key);
  folder.write("ca.crt", new_authority.certificate());
  EXPECT_TRUE(soon([&] { return is_trusted(options, new_authority.certificate()); }));
  EXPECT_EQ(registered_authorities(), new_authority.certificate());
  EXPECT_TRUE(soon([&] { return refuses_bad(); }));
  EXPECT_TRUE(secret().is_null());
}

TEST_F(Webhooks, OnlyReadAnothersSecret) {
  const testing::KeyPair pair = testing::Authority().issue({.lifetime = 1min});
  const Object supplied = Object::make(resources::secrets(), "default", name_ + "-tls")
                              .with({"stringData", "tls.crt"}, pair.certificate)
                              .with({"stringData", "tls.key"}, pair.key);
  ASSERT_TRUE(run(client_.create(resources::secrets(), supplied)));
  const Value before = secret();
  const auto kept = run(keep_certificate(client_, {.key = supplied.key(), .hosts = {"a.example"}}));
  EXPECT_EQ(kept.value().certificate, pair.certificate);
  EXPECT_EQ(secret(), before);
}

TEST_F(Webhooks, RegisterTheirService) {
  const auto server =
      run(starting({.name = name_, .ns = "default", .listen = "127.0.0.1:0"})).value();
  ASSERT_TRUE(run(server->register_webhooks({webhook("check")})));
  EXPECT_EQ(configuration()["webhooks"][0].at({"clientConfig", "service", "name"}), name_);
  const auto caller = http::Client::make(
      {.url = fmt::format("https://127.0.0.1:{}", server->port()),
       .tls = {.authorities = registered_authorities(), .server_name = name_ + ".default.svc"}});
  EXPECT_EQ(run(caller.value()->send({})).value().status, 405);
}

Task<Result<>> serve_until_refused(Manager* manager) {
  const std::string address = fmt::format("127.0.0.1:{}", testing::free_port());
  const Webhook check{
      .name = "check.example.com",
      .resources = {resources::config_maps()},
      .fields = Value().with({"objectSelector", "matchLabels", "reviewed"}, "by-operator")};
  KEELSON_CO_CHECK(co_await serve_webhooks(manager,
                                           {.listen = address, .url = "https://" + address},
                                           {check}, review_with(review_config_map)));
  const Object bad = Object::make(resources::config_maps(), "kube-public", "bad")
                         .with_label("reviewed", "by-operator");
  for (const Instant deadline = now() + 60s; now() < deadline; co_await sleep_for(50ms)) {
    KEELSON_CO_CHECK(co_await manager->client().create(resources::config_maps(), bad));
    KEELSON_CO_CHECK(co_await manager->client().remove(resources::config_maps(), bad.key()));
  }
  co_return fail("it was never refused");
}

TEST(Operator, ServesAWebhookUnderItsOwnName) {
  const Result<int> ended =
      Manager::run({.name = "operator", .kubeconfig = plane().kubeconfig(), .status_addr = ""},
                   serve_until_refused);
  ASSERT_FALSE(ended);
  EXPECT_TRUE(ended.error().message().ends_with("that name is taken")) << ended.error().message();
  EXPECT_FALSE(plane().get("/api/v1/namespaces/default/secrets/operator-tls").is_null());
}

}  // namespace
}  // namespace keelson
